//! Wall-clock medians.

use std::time::{Duration, Instant};

/// Pageable operands rotate through this much memory, so that caches do not flatter them.
pub const ARENA_BYTES: usize = 1 << 30;
pub const ROUNDS: usize = 3;

/// A named way to do a copy. It is given pageable memory of the copy's size.
pub type Entrant<'a> = (&'static str, &'a mut dyn FnMut(&mut [u8]));

pub struct Timer {
    pub idle: Duration,
    /// How long an entrant runs in each round.
    pub round: Duration,
    arena: Vec<u64>,
    at: usize,
}

impl Timer {
    pub fn new(idle_ms: u64, round_ms: u64) -> Self {
        Self {
            idle: Duration::from_millis(idle_ms),
            round: Duration::from_millis(round_ms),
            arena: crate::views::random(ARENA_BYTES / 8),
            at: 0,
        }
    }

    /// Each entrant's median in microseconds. They take turns, so that drift hits all alike.
    pub fn race(&mut self, bytes: usize, entrants: &mut [Entrant<'_>]) -> Vec<(&'static str, f64)> {
        let mut samples = vec![Vec::new(); entrants.len()];
        for _ in 0..ROUNDS {
            for ((_, run), samples) in entrants.iter_mut().zip(&mut samples) {
                self.sample(bytes, run);
                let (start, before) = (Instant::now(), samples.len());
                let least = if self.idle.is_zero() { 1 } else { 5 };
                while start.elapsed() < self.round || samples.len() < before + least {
                    samples.push(self.sample(bytes, run));
                }
            }
        }
        samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
        entrants
            .iter()
            .zip(samples)
            .map(|((name, _), samples)| (*name, samples[samples.len() / 2]))
            .collect()
    }

    fn sample(&mut self, bytes: usize, run: &mut dyn FnMut(&mut [u8])) -> f64 {
        let start = if self.at + bytes > ARENA_BYTES { 0 } else { self.at };
        self.at = (start + bytes).next_multiple_of(64);
        let pageable = &mut bytemuck::cast_slice_mut(&mut self.arena)[start..start + bytes];
        std::thread::sleep(self.idle);
        let start = Instant::now();
        run(pageable);
        start.elapsed().as_secs_f64() * 1e6
    }
}
