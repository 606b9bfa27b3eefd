//! Owned memory from an engine's pools.

use super::Engine;
use crate::backend::{ALIGNMENT, Backend, Place};
use crate::cpu::Cpu;
use crate::pool::{Slot, Source};
use crate::{Error, Memory, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Uninitialised bytes that go back to their pool on drop. No work may be using them then.
pub(crate) struct Block {
    engine: Arc<Engine>,
    place: Place,
    /// An empty block has none.
    slot: Option<Slot>,
}

impl Block {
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
            Err(Error::OutOfMemory { .. }) => {
                let block = self.allocate(Memory::Pageable, bytes, align)?;
                self.pageable_fallbacks.fetch_add(1, Relaxed);
                Ok(block)
            }
            pinned => pinned,
        }
    }

    pub(super) fn source(&self, memory: Memory) -> impl Source {
        let backend: &dyn Backend = match memory {
            Memory::Pageable => &Cpu,
            Memory::Device | Memory::Pinned => &*self.backend,
        };
        Supplier { backend, memory }
    }
}

struct Supplier<'a> {
    backend: &'a dyn Backend,
    memory: Memory,
}

impl Source for Supplier<'_> {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        self.backend.allocate(self.memory, bytes)
    }

    fn release(&self, allocation: u64, bytes: usize) {
        // SAFETY: only this memory's pool calls here, once for each allocation, when no `Block`
        // of it is left.
        unsafe { self.backend.release(self.memory, allocation, bytes) }
    }
}
