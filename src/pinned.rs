//! Owned host memory that the GPU reaches directly.
#![allow(unsafe_code)]

use crate::engine::{Block, Engine};
use crate::layout::byte_size;
use crate::{Memory, Result};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::{fmt, slice};

/// Elements in pinned host memory. It derefs to a slice; dropping it returns them to the pool.
///
/// Its device copies to and from any part of that slice with no staging.
pub struct Pinned<T> {
    block: Block,
    len: usize,
    _elements: PhantomData<T>,
}

impl<T: Pod> Pinned<T> {
    pub(crate) fn zeroed(engine: &Arc<Engine>, len: usize) -> Result<Self> {
        let bytes = byte_size::<T>(len)?;
        let block = engine.allocate(Memory::Pinned, bytes, align_of::<T>())?;
        // SAFETY: the block is ours, of this size and alignment, and zeros are a valid `Pod`.
        unsafe {
            engine.copier().set(block.place().pointer(0), bytes, 0);
            Ok(Self::from_block(block, len))
        }
    }

    /// # Safety
    /// `block` is host memory, aligned for `T`, that holds `len` initialised elements.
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
