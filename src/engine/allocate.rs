//! Getting blocks from an engine's pools.

use super::{Block, Core, Engine};
use crate::backend::{ALIGNMENT, Backend, Place};
use crate::cpu::heap;
use crate::pool::{Room, Slot, Source};
use crate::{Error, Memory, Result};
use std::sync::atomic::Ordering::Relaxed;

impl Engine {
    /// `bytes` fits an `isize`, and `align` is that of a type. Rather than fail, it waits for
    /// memory that was dropped while in flight.
    #[inline]
    pub fn allocate(&self, memory: Memory, bytes: usize, align: usize) -> Result<Block> {
        match self.allocate_now(memory, bytes, align, Room::Make) {
            Err(Error::OutOfMemory { limit, .. }) if bytes <= limit && self.reactor().is_some() => {
                self.reactor.reclaim(true);
                self.allocate_now(memory, bytes, align, Room::Make)
            }
            block => block,
        }
    }

    /// The same, for a caller that has another way.
    #[inline]
    fn allocate_now(
        &self,
        memory: Memory,
        bytes: usize,
        align: usize,
        room: Room,
    ) -> Result<Block> {
        self.backend.check()?;
        if self.birth.is_inherited() {
            return Self::host().allocate_now(memory, bytes, align, room);
        }
        let padded = bytes + align.saturating_sub(ALIGNMENT);
        let slot = match bytes {
            0 => None,
            _ => Some(
                self.pool(memory)
                    .reuse(padded)
                    .map_or_else(|| self.grow(memory, padded, room), Ok)?,
            ),
        };
        let (allocation, offset) =
            slot.map_or((align as u64, 0), |slot| (slot.allocation, slot.offset));
        let start = allocation + offset as u64;
        let offset = offset + (start.wrapping_neg() & (align as u64 - 1)) as usize;
        Ok(Block::pooled(self, Place { memory, allocation, offset }, slot))
    }

    #[cold]
    fn grow(&self, memory: Memory, bytes: usize, room: Room) -> Result<Slot> {
        self.reactor.reclaim(false);
        self.pool(memory).take(bytes, &self.source(memory), room)
    }

    /// Leaves `count` blocks in the pool. Their bytes together fit an `isize`.
    pub fn reserve(&self, memory: Memory, bytes: usize, count: usize) -> Result<()> {
        if self.birth.is_inherited() {
            return self.backend.check();
        }
        self.pool(memory).check_limit(bytes * count)?;
        let blocks = (0..count).map(|_| self.allocate(memory, bytes, 1));
        blocks.collect::<Result<Vec<_>>>().map(drop)
    }

    /// `None` if memory has run out.
    pub(super) fn spare(
        &self,
        memory: Memory,
        bytes: usize,
        align: usize,
        room: Room,
    ) -> Result<Option<Block>> {
        match self.allocate_now(memory, bytes, align, room) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            block => block.map(Some),
        }
    }

    /// Pinned memory while it lasts, then pageable.
    pub fn allocate_host(&self, bytes: usize, align: usize) -> Result<Block> {
        let pinned = self.spare(Memory::Pinned, bytes, align, Room::Make)?;
        pinned.map_or_else(|| self.allocate_fallback(bytes, align), Ok)
    }

    /// Pageable memory that stands in for pinned.
    pub(super) fn allocate_fallback(&self, bytes: usize, align: usize) -> Result<Block> {
        let block = self.allocate_now(Memory::Pageable, bytes, align, Room::Make)?;
        self.pageable_fallbacks.fetch_add(1, Relaxed);
        Ok(block)
    }
}

impl Core {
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
