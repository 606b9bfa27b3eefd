//! The memory that copies pass through, within a budget for all of a device's copies together.

use super::{Block, Engine};
use crate::backend::Place;
use crate::plan::STAGING;
use crate::pool::UNSHARED;
use crate::{Error, Memory, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

// Otherwise copies that miss the pool together would each add a slab, and pass the budget.
static_assertions::const_assert!(STAGING[0].bytes >= UNSHARED);

/// How many blocks of each size are in use.
#[derive(Default)]
pub(super) struct Budgets {
    scratch: [AtomicUsize; STAGING.len()],
    ring: [AtomicUsize; STAGING.len()],
}

pub(super) struct Staging<'a> {
    /// First, so that it is back in its pool before another copy may ask for it.
    block: Block,
    _claim: Option<Claim<'a>>,
}

struct Claim<'a>(&'a AtomicUsize);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Staging<'_> {
    pub fn place(&self) -> Place {
        self.block.place()
    }
}

impl Engine {
    /// A block of the size `STAGING[size]`, or `None` if the budget or the pool has no room.
    pub(super) fn staging<'a>(
        self: &'a Arc<Self>,
        memory: Memory,
        size: usize,
    ) -> Result<Option<Staging<'a>>> {
        let bytes = STAGING[size].bytes;
        let (used, most) = match memory {
            Memory::Device => (&self.budgets.scratch[size], STAGING[size].scratch),
            Memory::Pinned => (&self.budgets.ring[size], STAGING[size].ring),
            Memory::Pageable => return self.pageable_staging(size).map(Some),
        };
        if used.fetch_update(Relaxed, Relaxed, |used| (used < most).then_some(used + 1)).is_err() {
            return Ok(None);
        }
        let claim = Claim(used);
        match self.allocate(memory, bytes, 1) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            block => Ok(Some(Staging { block: block?, _claim: Some(claim) })),
        }
    }

    /// The last resort, which has no budget.
    pub(super) fn pageable_staging<'a>(self: &'a Arc<Self>, size: usize) -> Result<Staging<'a>> {
        Ok(Staging { block: self.allocate_fallback(STAGING[size].bytes, 1)?, _claim: None })
    }
}
