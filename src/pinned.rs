//! Owned host memory that the GPU reaches directly.
#![allow(unsafe_code)]

use crate::engine::{Block, Engine};
use crate::layout::{byte_size, resolve_range};
use crate::memory::Kind;
use crate::{Buffer, Memory, Result};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

/// Elements in pinned host memory. It derefs to a slice; dropping it returns them to the pool.
///
/// Its device copies to and from any part of that slice with no staging.
pub struct Pinned<T> {
    block: Block,
    len: usize,
    _elements: PhantomData<fn() -> T>,
}

impl<T: Pod> Pinned<T> {
    /// `kind` is of pinned memory, and `align` suits `T`.
    pub(crate) fn zeroed(engine: &Engine, kind: Kind, len: usize, align: usize) -> Result<Self> {
        let block = engine.allocate(kind, byte_size::<T>(len)?, align)?;
        // SAFETY: the block was made for this, and zeros are a valid `Pod`.
        unsafe {
            engine.set(block.place(), len * size_of::<T>(), 0)?;
            Ok(Self::from_block(block, len))
        }
    }

    /// # Safety
    /// Each element is written before it is read.
    #[inline]
    pub(crate) unsafe fn uninit(engine: &Engine, len: usize) -> Result<Self> {
        let block = engine.allocate(Memory::Pinned, byte_size::<T>(len)?, align_of::<T>())?;
        // SAFETY: the block was made for this, and the rest is the caller's promise.
        Ok(unsafe { Self::from_block(block, len) })
    }

    /// Keeps the elements before `at`, and returns the others, with no copy.
    ///
    /// Each part can be in flight on its own. The memory goes back to the pool when all are gone.
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        let rest = resolve_range(at.., self.len)?.len();
        self.len = at;
        // SAFETY: these elements are no longer this value's.
        Ok(unsafe { Self::from_block(self.block.part(at * size_of::<T>()), rest) })
    }

    /// # Safety
    /// `block` is host memory, aligned for `T`, with `len` elements that are only its own. Each is
    /// written before it is read.
    #[inline]
    pub(crate) unsafe fn from_block(block: Block, len: usize) -> Self {
        Self { block, len, _elements: PhantomData }
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: by the contract of `from_block`.
        unsafe { slice::from_raw_parts(self.block.place().pointer(0).cast(), self.len) }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: by the contract of `from_block`; the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.block.place().pointer(0).cast(), self.len) }
    }
}

/// With no copy, for what takes only buffers. The elements stay on the host, as a mapped buffer's do.
impl<T: Pod> From<Pinned<T>> for Buffer<T> {
    fn from(pinned: Pinned<T>) -> Self {
        // SAFETY: by the contract of `Pinned::from_block`.
        unsafe { Self::from_block(pinned.block, pinned.len) }
    }
}

impl<T> AsRef<[T]> for Pinned<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> AsMut<[T]> for Pinned<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
