//! Notices bursts: copies that follow each other closely, and so find threads awake and caches warm.

use super::tuning::LINGER;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

/// Threads race on it, which only blurs an estimate.
pub(crate) struct Pace {
    epoch: Instant,
    /// When the burst ends, in nanoseconds from the epoch.
    until: AtomicU64,
    bytes: AtomicUsize,
}

impl Pace {
    pub fn new() -> Self {
        Self { epoch: Instant::now(), until: AtomicU64::new(0), bytes: AtomicUsize::new(0) }
    }

    /// Notes that a copy starts. Returns the bytes of its burst so far, its own included.
    pub fn start(&self, bytes: usize) -> usize {
        let before = if self.prolong() { self.bytes.load(Relaxed) } else { 0 };
        let burst = before.saturating_add(bytes);
        self.bytes.store(burst, Relaxed);
        burst
    }

    /// Lets a burst go on from now. Returns whether one was under way.
    pub fn prolong(&self) -> bool {
        let now = self.epoch.elapsed();
        now.as_nanos() < self.until.swap((now + LINGER).as_nanos() as u64, Relaxed).into()
    }
}
