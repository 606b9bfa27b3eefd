//! Owned memory from an engine's pools.

use super::Engine;
use crate::backend::{ALIGNMENT, Backend, Place};
use crate::cpu::heap;
use crate::pool::{Slot, Source};
use crate::{Error, Memory, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Uninitialised bytes that go back to their pool on drop. No work may be using them then.
pub(crate) struct Block {
    engine: Arc<Engine>,
    place: Place,
    /// A block that is empty, or that someone else owns, has none.
    slot: Option<Slot>,
}

impl Block {
    /// Stands for memory that its holder keeps alive by other means.
    pub fn unpooled(engine: &Arc<Engine>, place: Place) -> Self {
        Self { engine: engine.clone(), place, slot: None }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    pub fn place(&self) -> Place {
        self.place
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take()
            && !self.engine.birth.is_inherited()
        {
            self.engine.pool(self.place.memory).put(slot);
        }
    }
}

impl Engine {
    /// `bytes` fits an `isize`, and `align` is that of a type.
    pub fn allocate(self: &Arc<Self>, memory: Memory, bytes: usize, align: usize) -> Result<Block> {
        self.backend.check()?;
        if self.birth.is_inherited() {
            return Self::host().allocate(memory, bytes, align);
        }
        let padding = align.saturating_sub(ALIGNMENT);
        let take = || self.pool(memory).take(bytes + padding, &self.source(memory));
        let slot = (bytes > 0).then(take).transpose()?;
        let (allocation, offset) =
            slot.as_ref().map_or((align as u64, 0), |slot| (slot.allocation, slot.offset));
        let start = allocation + offset as u64;
        let offset = offset + (start.wrapping_neg() & (align as u64 - 1)) as usize;
        Ok(Block { engine: self.clone(), place: Place { memory, allocation, offset }, slot })
    }

    /// Pinned memory while it lasts, then pageable.
    pub fn allocate_host(self: &Arc<Self>, bytes: usize, align: usize) -> Result<Block> {
        match self.allocate(Memory::Pinned, bytes, align) {
            Err(Error::OutOfMemory { .. }) => self.allocate_fallback(bytes, align),
            pinned => pinned,
        }
    }

    /// Pageable memory that stands in for pinned.
    pub(super) fn allocate_fallback(self: &Arc<Self>, bytes: usize, align: usize) -> Result<Block> {
        let block = self.allocate(Memory::Pageable, bytes, align)?;
        self.pageable_fallbacks.fetch_add(1, Relaxed);
        Ok(block)
    }

    pub(super) fn source(&self, memory: Memory) -> impl Source {
        Supplier { backend: &*self.backend, memory }
    }
}

struct Supplier<'a> {
    backend: &'a dyn Backend,
    memory: Memory,
}

impl Source for Supplier<'_> {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        match self.memory {
            Memory::Pageable => Ok(heap::allocate(bytes)),
            memory => self.backend.allocate(memory, bytes),
        }
    }

    fn release(&self, allocation: u64, bytes: usize) {
        // SAFETY: only this memory's pool calls here, once for each allocation, when no `Block`
        // of it is left.
        unsafe {
            match self.memory {
                Memory::Pageable => heap::release(allocation, bytes),
                memory => self.backend.release(memory, allocation, bytes),
            }
        }
    }
}
