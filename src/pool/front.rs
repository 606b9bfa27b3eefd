//! The blocks that each thread freed last, which it takes again without the pool's lock.

use super::Slot;
use crate::lock;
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
struct Seat(Mutex<Vec<Slot>>);

#[derive(Default)]
pub(super) struct Front([Seat; SEATS]);

impl Front {
    #[inline]
    pub fn take(&self, sizes: RangeInclusive<usize>) -> Option<Slot> {
        let mut slots = lock(&self.0[seat()].0);
        let found = slots.iter().rposition(|slot| sizes.contains(&slot.size))?;
        Some(slots.remove(found))
    }

    /// Returns whether the seat has too many now.
    #[inline]
    pub fn put(&self, slot: Slot) -> bool {
        let mut slots = lock(&self.0[seat()].0);
        slots.push(slot);
        slots.len() > KEPT
    }

    /// Hands over this seat's older blocks.
    pub fn thin(&self, put: impl FnMut(Slot)) {
        let mut slots = lock(&self.0[seat()].0);
        let older = slots.len().saturating_sub(KEPT / 2);
        slots.drain(..older).for_each(put);
    }

    /// Hands over every block.
    pub fn flush(&self, mut put: impl FnMut(Slot)) {
        for seat in &self.0 {
            lock(&seat.0).drain(..).for_each(&mut put);
        }
    }
}
