use super::{Pool, Room, Source, UNSHARED};
use crate::memory::Kind;
use crate::{Memory, Result};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};

const MIB: usize = 1 << 20;

/// Room for one allocation. Releasing it stalls until another has been refused.
struct Stalling {
    taken: Mutex<bool>,
    refused: AtomicBool,
    releasing: Barrier,
}

impl Source for Stalling {
    fn allocate(&self, _: Kind, bytes: usize) -> Result<Option<u64>> {
        let taken = std::mem::replace(&mut *self.taken.lock().unwrap(), true);
        self.refused.fetch_or(taken, SeqCst);
        Ok((!taken).then_some(bytes as u64))
    }

    fn release(&self, _: Kind, _: u64, _: usize) {
        self.releasing.wait();
        while !self.refused.load(SeqCst) {
            std::thread::yield_now();
        }
        // Long enough for a pool that does not wait to give up.
        std::thread::sleep(std::time::Duration::from_millis(20));
        *self.taken.lock().unwrap() = false;
    }
}

#[test]
fn a_refusal_waits_for_memory_that_is_on_its_way_back() {
    let source =
        Stalling { taken: false.into(), refused: false.into(), releasing: Barrier::new(2) };
    let pool = Pool::new(Memory::Device, 128 * MIB, usize::MAX);
    pool.put(pool.take(Kind::Device, 48 * MIB, &source, Room::Make).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| pool.trim(&source));
        source.releasing.wait();
        pool.take(Kind::Device, 32 * MIB, &source, Room::Make).unwrap();
    });
    assert_eq!((pool.stats().live, pool.stats().cached), (32 * MIB, 0));
}

/// Answers only when all its callers are inside.
struct Crowded(Barrier, AtomicU64);

impl Source for Crowded {
    fn allocate(&self, _: Kind, bytes: usize) -> Result<Option<u64>> {
        self.0.wait();
        Ok(Some(self.1.fetch_add(bytes as u64, SeqCst)))
    }

    fn release(&self, _: Kind, _: u64, _: usize) {}
}

#[test]
fn simultaneous_misses_for_staging_take_no_spare_blocks() {
    let source = Crowded(Barrier::new(8), AtomicU64::new(0));
    let pool = Pool::new(Memory::Pinned, usize::MAX, usize::MAX);
    for round in 1..=2 {
        std::thread::scope(|scope| {
            (0..8).for_each(|_| {
                drop(
                    scope.spawn(|| pool.take(Kind::Pinned, UNSHARED, &source, Room::Make).unwrap()),
                )
            });
        });
        assert_eq!((pool.stats().live, pool.stats().cached), (round * 8 * UNSHARED, 0));
    }
}
