//! Owned host memory that the GPU reaches directly.
#![allow(unsafe_code)]

use crate::engine::{Block, Engine};
use crate::layout::byte_size;
use crate::memory::Kind;
use crate::{Buffer, Memory, Result};
use bytemuck::Pod;
use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

/// Elements in pinned host memory. It derefs to a slice; dropping it returns them to the pool.
///
/// Its device copies to and from any part of that slice with no staging.
pub struct Pinned<T>(Buffer<T>);

impl<T: Pod> Pinned<T> {
    /// `kind` is of pinned memory, and `align` suits `T`.
    pub(crate) fn zeroed(engine: &Engine, kind: Kind, len: usize, align: usize) -> Result<Self> {
        let block = engine.allocate(kind, byte_size::<T>(len)?, align)?;
        // SAFETY: the block was made for this.
        unsafe { Buffer::zeroed(block, len) }.map(Self)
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
        self.0.split_off(at).map(Self)
    }

    /// # Safety
    /// `block` is host memory, aligned for `T`, with `len` elements that are only its own. Each is
    /// written before it is read.
    #[inline]
    pub(crate) unsafe fn from_block(block: Block, len: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Buffer::from_block(block, len) })
    }
}

impl<T: Pod> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: by the contract of `from_block`.
        unsafe { slice::from_raw_parts(self.0.as_ptr(), self.0.len()) }
    }
}

impl<T: Pod> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: by the contract of `from_block`; the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.0.as_ptr(), self.0.len()) }
    }
}

/// With no copy, for what takes only buffers. The elements stay on the host, as a mapped buffer's do.
impl<T: Pod> From<Pinned<T>> for Buffer<T> {
    fn from(pinned: Pinned<T>) -> Self {
        pinned.0
    }
}

impl<T: Pod> AsRef<[T]> for Pinned<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Pod> AsMut<[T]> for Pinned<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
