//! The host memory that a stream can own while a copy is in flight.
#![allow(unsafe_code)]

use crate::layout::{element_size, resolve_range};
use crate::{Layout, Pinned, Registered, Result, View, ViewMut, WriteCombined};
use bytemuck::Pod;
use sealed::{Flat, Memory, MemoryMut};
use std::ops::Range;
use std::sync::Arc;

/// Host memory that a [`Stream`](crate::Stream) can upload.
///
/// | Type | Is |
/// |-|-|
/// | `Pinned<T>`, `Registered<T>`, `WriteCombined<T>` | The fastest: the GPU needs no help from a thread |
/// | `Vec<T>` | Ordinary memory |
/// | `Arc<A>`, where `A: AsRef<[T]>` | Shared memory of any kind, such as a mapped file |
/// | [`Bytes`] | A range of any source of bytes, as elements |
/// | `(source, layout)` | The elements of a source that a [`Layout`] selects |
///
/// The last two do not take a `WriteCombined`, which the host must not read.
pub trait Source<T>: Memory<T> {}

impl<T, S: Memory<T>> Source<T> for S {}

/// Host memory that a [`Stream`](crate::Stream) can read into: a `Pinned<T>`, a `Registered<T>`, a
/// `Vec<T>`, or a pair of one and a [`Layout`].
pub trait Sink<T>: MemoryMut<T> {}

impl<T, S: MemoryMut<T>> Sink<T> for S {}

/// A range of a [`Source`] of bytes, with any alignment, as a source of any element type.
#[derive(Clone, Debug)]
pub struct Bytes<S>(pub S, pub Range<usize>);

/// The memory of these stays where it is when they move, which no other type can promise.
mod sealed {
    use super::*;

    pub trait Memory<T>: Send + 'static {
        /// Dropping it may run a user's code.
        const FOREIGN: bool = false;

        fn bytes(&self) -> Result<&[u8]>;

        fn layout(&self) -> Option<&Layout> {
            None
        }
    }

    /// Has no layout of its own.
    pub trait Flat {}

    pub trait MemoryMut<T>: Memory<T> {
        fn elements(&mut self) -> &mut [T];
    }
}

pub(crate) fn view<T: Pod>(source: &impl Source<T>) -> Result<View<'_, T>> {
    element_size::<T>()?;
    match source.layout() {
        Some(layout) => View::from_bytes(source.bytes()?, layout.clone()),
        None => View::from_whole_bytes(source.bytes()?),
    }
}

pub(crate) fn view_mut<T: Pod>(sink: &mut impl Sink<T>) -> Result<ViewMut<'_, T>> {
    match sink.layout().cloned() {
        Some(layout) => ViewMut::new(sink.elements(), layout),
        None => ViewMut::from_slice(sink.elements()),
    }
}

macro_rules! owned_slices {
    ($($type:ident $(<$host:ident>)? $(: $bound:ident)?),*) => {$(
        impl<T: Pod $(+ $bound)? $(, $host: 'static)?> Memory<T> for $type<T $(, $host)?> {
            fn bytes(&self) -> Result<&[u8]> {
                Ok(bytemuck::cast_slice(self))
            }
        }

        impl<T: Pod $(+ $bound)? $(, $host: 'static)?> MemoryMut<T> for $type<T $(, $host)?> {
            fn elements(&mut self) -> &mut [T] {
                self
            }
        }
    )*};
}

owned_slices!(Vec: Send, Pinned, Registered<H>);

// Not `Flat`: the host would read it to resolve a layout.
impl<T: Pod> Memory<T> for WriteCombined<T> {
    fn bytes(&self) -> Result<&[u8]> {
        self.0.bytes()
    }
}

impl<T> Flat for Vec<T> {}
impl<T> Flat for Pinned<T> {}
impl<T: Pod, H> Flat for Registered<T, H> {}
impl<A: ?Sized> Flat for Arc<A> {}
impl<S> Flat for Bytes<S> {}

impl<T: Pod, A: AsRef<[T]> + Send + Sync + ?Sized + 'static> Memory<T> for Arc<A> {
    const FOREIGN: bool = true;

    fn bytes(&self) -> Result<&[u8]> {
        Ok(bytemuck::cast_slice(A::as_ref(self)))
    }
}

impl<T, S: Source<u8> + Flat> Memory<T> for Bytes<S> {
    const FOREIGN: bool = S::FOREIGN;

    fn bytes(&self) -> Result<&[u8]> {
        let bytes = self.0.bytes()?;
        Ok(&bytes[resolve_range(self.1.clone(), bytes.len())?])
    }
}

impl<T, S: Source<T> + Flat> Memory<T> for (S, Layout) {
    const FOREIGN: bool = S::FOREIGN;

    fn bytes(&self) -> Result<&[u8]> {
        self.0.bytes()
    }

    fn layout(&self) -> Option<&Layout> {
        Some(&self.1)
    }
}

impl<T, S: Sink<T> + Flat> MemoryMut<T> for (S, Layout) {
    fn elements(&mut self) -> &mut [T] {
        self.0.elements()
    }
}

/// A `Vec` that any thread may have, whatever its element type says.
pub(crate) struct PodVec<T: Pod>(pub Vec<T>);

// SAFETY: any thread can make any `Pod` value from bytes, so having one grants nothing.
unsafe impl<T: Pod> Send for PodVec<T> {}
// SAFETY: as above, and a `Pod` has no interior mutability.
unsafe impl<T: Pod> Sync for PodVec<T> {}
