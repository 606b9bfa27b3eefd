//! The memory that copies pass through, within a budget for all of a device's copies together.

use super::{Block, Engine};
use crate::backend::Place;
use crate::plan::STAGING;
use crate::pool::{Room, UNSHARED};
use crate::{Memory, Result};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

// Otherwise copies that miss the pool together would each add a slab, and pass the budget.
static_assertions::const_assert!(STAGING[0].bytes >= UNSHARED);

/// How many blocks of each size are in use.
#[derive(Default)]
pub(super) struct Budgets {
    scratch: [AtomicUsize; STAGING.len()],
    ring: [AtomicUsize; STAGING.len()],
}

pub(super) struct Staging {
    /// First, so that it is back in its pool before another copy may ask for it.
    block: Block,
    _claim: Option<Claim>,
}

/// One block of a budget.
struct Claim {
    engine: Engine,
    memory: Memory,
    size: usize,
}

impl Budgets {
    /// How many are in use, and how many may be.
    fn of(&self, memory: Memory, size: usize) -> (&AtomicUsize, usize) {
        match memory {
            Memory::Device => (&self.scratch[size], STAGING[size].scratch),
            _ => (&self.ring[size], STAGING[size].ring),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.engine.budgets.of(self.memory, self.size).0.fetch_sub(1, Relaxed);
    }
}

impl Staging {
    pub fn place(&self) -> Place {
        self.block.place()
    }
}

impl Engine {
    /// A block of the size `STAGING[size]`, or `None` if the budget or the pool has no room.
    pub(super) fn staging(
        &self,
        memory: Memory,
        size: usize,
        room: Room,
    ) -> Result<Option<Staging>> {
        if memory == Memory::Pageable {
            return self.pageable_staging(size).map(Some);
        }
        let (used, most) = self.budgets.of(memory, size);
        if used.fetch_update(Relaxed, Relaxed, |used| (used < most).then_some(used + 1)).is_err() {
            return Ok(None);
        }
        let claim = Claim { engine: self.clone(), memory, size };
        let block = self.spare(memory, STAGING[size].bytes, 1, room)?;
        Ok(block.map(|block| Staging { block, _claim: Some(claim) }))
    }

    /// The last resort, which has no budget.
    pub(super) fn pageable_staging(&self, size: usize) -> Result<Staging> {
        Ok(Staging { block: self.allocate_fallback(STAGING[size].bytes, 1)?, _claim: None })
    }

    /// A block of the ring, or else the last resort.
    pub(super) fn host_staging(&self, size: usize) -> Result<Staging> {
        self.staging(Memory::Pinned, size, Room::Make)?
            .map_or_else(|| self.pageable_staging(size), Ok)
    }
}
