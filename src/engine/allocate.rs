//! Getting blocks from an engine's pools.

use super::{Block, Core, Engine};
use crate::backend::{ALIGNMENT, Place};
use crate::cpu::heap;
use crate::memory::Kind;
use crate::pool::{Room, Slot, Source};
use crate::{Error, Memory, Result, lock};
use std::sync::atomic::Ordering::Relaxed;

impl Engine {
    /// `bytes` fits an `isize`, and `align` is a power of two up to 2^30. Rather than fail, it waits for
    /// memory that was dropped while in flight.
    #[inline]
    pub fn allocate(&self, kind: impl Into<Kind>, bytes: usize, align: usize) -> Result<Block> {
        let kind = kind.into();
        let block = self.patiently(bytes, || self.allocate_now(kind, bytes, align, Room::Make));
        if self.shares && kind == Kind::Device {
            block.map(|block| self.shared(block))
        } else {
            block
        }
    }

    /// Leaves the copies of a buffer to the host, if that reaches it.
    fn shared(&self, mut block: Block) -> Block {
        if self.backend.is_shared(block.place().allocation) {
            block.relabel(Memory::Shared);
        }
        block
    }

    /// Asks a pool for `bytes` again, once memory that was dropped in flight is back.
    #[inline]
    pub(super) fn patiently<R>(&self, bytes: usize, take: impl Fn() -> Result<R>) -> Result<R> {
        match take() {
            Err(Error::OutOfMemory { limit, .. }) if bytes <= limit && self.reactor().is_some() => {
                self.reactor.reclaim(true);
                take()
            }
            taken => taken,
        }
    }

    /// The same, for a caller that has another way.
    #[inline]
    fn allocate_now(&self, kind: Kind, bytes: usize, align: usize, room: Room) -> Result<Block> {
        self.backend.check()?;
        if self.birth.is_inherited() {
            return Self::host().allocate_now(kind, bytes, align, room);
        }
        let (memory, padded) = (kind.memory(), bytes + align.saturating_sub(ALIGNMENT));
        let slot = match bytes {
            0 => None,
            _ => Some(
                self.pool(memory)
                    .reuse(kind, padded)
                    .map_or_else(|| self.grow(kind, padded, room), Ok)?,
            ),
        };
        let (allocation, offset) =
            slot.map_or((align as u64, 0), |slot| (slot.allocation, slot.offset));
        let start = allocation + offset as u64;
        let offset = offset + (start.wrapping_neg() & (align as u64 - 1)) as usize;
        Ok(Block::pooled(self, Place { memory, allocation, offset }, slot))
    }

    #[cold]
    fn grow(&self, kind: Kind, bytes: usize, room: Room) -> Result<Slot> {
        self.reactor.reclaim(false);
        self.pool(kind.memory()).take(kind, bytes, &**self, room)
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
        match self.allocate_now(memory.into(), bytes, align, room) {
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
        let block = self.allocate_now(Kind::Pageable, bytes, align, Room::Make)?;
        event!(WARN, device = %self.info().id, bytes, "out of pinned memory");
        self.pageable_fallbacks.fetch_add(1, Relaxed);
        Ok(block)
    }
}

impl Source for Core {
    fn allocate(&self, kind: Kind, bytes: usize) -> Result<Option<u64>> {
        event!(DEBUG, device = %self.backend.info().id, ?kind, bytes, "allocate");
        match kind {
            Kind::Pageable => Ok(heap::allocate(bytes)),
            kind => self.backend.allocate(kind, bytes),
        }
    }

    fn release(&self, kind: Kind, allocation: u64, bytes: usize) {
        event!(DEBUG, device = %self.backend.info().id, ?kind, bytes, "release");
        // SAFETY: only our pools call here, once for each allocation, when none of it is in use.
        unsafe {
            match kind {
                Kind::Pageable => heap::release(allocation, bytes),
                kind => self.backend.release(kind, allocation, bytes),
            }
        }
        if kind == Kind::Registered {
            let _owner = lock(&self.registrations).remove(&allocation);
        }
    }
}
