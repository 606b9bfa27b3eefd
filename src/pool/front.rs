//! The blocks that each thread freed last, which it takes again without the pool's lock.

use super::Slot;
use crate::lock;
use crate::memory::Kind;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Threads take turns for this many seats.
pub(crate) const SEATS: usize = 16;
/// The blocks that a seat keeps.
const KEPT: usize = 16;

/// This thread's seat.
#[inline]
pub(crate) fn seat() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SEAT: usize = NEXT.fetch_add(1, Relaxed) % SEATS);
    SEAT.with(|seat| *seat)
}

#[derive(Default)]
#[repr(align(128))]
struct Seat(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    slots: Vec<Slot>,
    hits: u64,
}

#[derive(Default)]
pub(super) struct Front([Seat; SEATS]);

impl Front {
    #[inline]
    pub fn take(&self, kind: Kind, sizes: RangeInclusive<usize>) -> Option<Slot> {
        let Kept { slots, hits } = &mut *lock(&self.0[seat()].0);
        let found =
            slots.iter().rposition(|slot| slot.kind == kind && sizes.contains(&slot.size))?;
        *hits += 1;
        Some(slots.remove(found))
    }

    /// Returns whether the seat has too many now.
    #[inline]
    pub fn put(&self, slot: Slot) -> bool {
        let slots = &mut lock(&self.0[seat()].0).slots;
        slots.push(slot);
        slots.len() > KEPT
    }

    /// Hands over this seat's older blocks.
    pub fn thin(&self, put: impl FnMut(Slot)) {
        let slots = &mut lock(&self.0[seat()].0).slots;
        let older = slots.len().saturating_sub(KEPT / 2);
        slots.drain(..older).for_each(put);
    }

    /// Hands over every block, and returns the hits since the last time.
    pub fn flush(&self, mut put: impl FnMut(Slot)) -> u64 {
        let flush = |seat: &Seat| {
            let mut kept = lock(&seat.0);
            kept.slots.drain(..).for_each(&mut put);
            std::mem::take(&mut kept.hits)
        };
        self.0.iter().map(flush).sum()
    }
}
