//! Strided copies in host memory, for the CPU device and for staging alike.
//!
//! Most small walks go to [`nest`]. Any other is done by one of three loops: [`rows`] for long
//! runs, [`tiles`] where the two sides advance along different axes, and [`lines`] for the rest.
//! Each counts its work in units, which the threads of a [`Crew`] share out.
#![allow(unsafe_code)]

mod crew;
mod lines;
mod nest;
mod pace;
mod pages;
mod rows;
mod shuffle;
mod store;
mod strips;
#[cfg(test)]
mod tests;
mod tiles;
mod tuning;

pub(crate) use pages::advise_huge;
pub(crate) use tuning::LINGER;

use crate::layout::{Axis, Walk};
use crew::Crew;
use fearless_simd::Level;
use lines::{Lines, Roles};
use pace::Pace;
use rows::Rows;
use std::ops::Range;
use std::sync::Arc;
use tiles::Tiles;
use tuning::{CLASHING_STEP, DEMOTING_THREADS, RUN_COST, SHARE, SMALL, STREAM, TASK, WAKE};

const CACHE_LINE: usize = 64;

/// Copies on the host, with a crew of threads. Clones share the crew.
#[derive(Clone)]
pub(crate) struct Copier {
    crew: Arc<Crew>,
    pace: Arc<Pace>,
    level: Level,
}

/// A copy into or out of staging, which is dense.
#[derive(Clone, Copy)]
pub(crate) struct Pass {
    /// The staging is the source.
    pub drains: bool,
    /// The whole transfer is worth waking the crew for.
    pub crew: bool,
    /// It is long enough for the speed of memory to matter more than that of its first chunks.
    pub sustained: bool,
}

/// The memory of one copy, and how it is written.
#[derive(Clone, Copy)]
struct Ends {
    src: *const u8,
    dst: *mut u8,
    /// Stores bypass the cache.
    stream: bool,
    level: Level,
}

// SAFETY: the threads of a copy write disjoint units, and only read the source.
unsafe impl Sync for Ends {}

/// A way to do a walk, in independent units.
trait Loop: Sync {
    fn units(&self) -> usize;

    /// # Safety
    /// `ends` is as [`Copier::copy`] asks, and no other call has these units.
    unsafe fn run(&self, ends: Ends, units: Range<usize>);
}

impl Copier {
    /// One with its own crew of `threads`, the caller included, or with the process's crew.
    pub fn new(threads: Option<usize>) -> Self {
        Self {
            level: Level::new(),
            pace: Arc::new(Pace::new()),
            crew: threads.map_or_else(Crew::shared, |threads| Arc::new(Crew::new(threads))),
        }
    }

    /// How many work on a large copy, the caller included.
    pub fn threads(&self) -> usize {
        self.crew.threads()
    }

    /// The device's bursts. Whoever runs a [`Pass`] notes the whole transfer here.
    pub fn pace(&self) -> &Pace {
        &self.pace
    }

    /// Starts the threads, which the first large copy would otherwise do.
    pub fn warm_up(&self) {
        self.crew.share(2, 1, true, &|_| ());
    }

    /// Copies a reduced walk.
    ///
    /// # Safety
    /// The source is mapped from the walk's lowest byte to its highest, and its runs are initialised.
    /// Every run is writable from `dst`. The runs of the two are disjoint, and nothing else writes them.
    pub unsafe fn copy(&self, src: *const u8, dst: *mut u8, walk: &Walk, pass: Option<Pass>) {
        let cached = walk.bytes() < SMALL || (pass.is_none() && traffic(walk) < SHARE);
        if cached && nest::suits(walk) {
            // SAFETY: the caller's promise; this is the whole walk.
            return unsafe {
                nest::copy(src.offset(walk.src), dst.offset(walk.dst), walk.run, &walk.axes)
            };
        }
        let stream = pass.is_some() || walk.bytes() >= STREAM;
        // SAFETY: the caller's promise.
        unsafe { self.copy_with(Ends { src, dst, stream, level: self.level }, walk, pass) }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn copy_with(&self, mut ends: Ends, walk: &Walk, pass: Option<Pass>) {
        let long = walk.axes.is_empty() || walk.run > lines::MAX_RUN;
        // The GPU reaches staging at less than half its speed while cores still hold the lines.
        // Only a walk that goes through it in order tells which lines a thread has touched.
        let demote = match pass.filter(|pass| pass.crew && self.threads() >= DEMOTING_THREADS) {
            Some(Pass { drains: true, .. }) => {
                let upwards = walk.axes.first().is_none_or(|axis| axis.src > 0);
                (upwards && walk.axes.is_sorted_by_key(|axis| axis.src)).then_some(ends.src.addr())
            }
            // Filling it through the shared cache spares a trip to memory and back.
            Some(Pass { sustained: true, .. }) if long && store::can_demote() => {
                ends.stream = false;
                Some(ends.dst.addr())
            }
            _ => None,
        };
        let most = if demote.is_some() { TASK.0 } else { TASK.1 };
        let run = |walk: &Walk, work: &dyn Loop| {
            let units = work.units();
            let run = |part: Range<usize>| {
                // SAFETY: the caller's promise; the crew hands out each unit once.
                unsafe { work.run(ends, part.clone()) };
                if let Some(staging) = demote {
                    let unit = walk.bytes() / units;
                    store::demote(
                        std::ptr::without_provenance(staging + part.start * unit),
                        part.len() * unit,
                    );
                }
                store::finish(ends.stream);
            };
            self.spread(units, traffic(walk), most, pass, &run);
        };
        if long {
            return run(walk, &Rows { walk, ahead: pass.is_some_and(|pass| !pass.drains) });
        }
        let roles = Roles::new(walk);
        let strips = roles.strips(walk);
        if let Some(across) = roles.across {
            let task = Some(traffic(walk)).filter(|&it| it >= SHARE).map(|it| self.task(it, most));
            let tiles = Tiles::new(walk, across, ends.stream, task);
            let between: usize = walk.axes[..across].iter().map(|axis| axis.len).product();
            let cut_inside = |[part, _]: &[Walk; 2]| part.axes[..across] != walk.axes[..across];
            if tiles.pay(between, strips.as_ref().is_some_and(cut_inside)) {
                return run(walk, &tiles);
            }
        }
        let lines = |walk: &Walk| run(walk, &Lines::new(walk, &roles, ends.stream));
        match strips {
            Some(parts) => parts.iter().for_each(lines),
            None => lines(walk),
        }
    }

    /// Shares out `count` small copies of `bytes` in all.
    pub fn share(&self, count: usize, bytes: usize, copy: &(dyn Fn(Range<usize>) + Sync)) {
        self.spread(count, scattered_traffic(count, bytes), TASK.1, None, copy);
    }

    /// Runs `units` of work, with the crew if their traffic is worth it. A task has at most `most`.
    #[inline]
    fn spread(
        &self,
        units: usize,
        traffic: usize,
        most: usize,
        pass: Option<Pass>,
        run: &(dyn Fn(Range<usize>) + Sync),
    ) {
        if traffic < SHARE {
            return run(0..units);
        }
        let grain = units.div_ceil(traffic.div_ceil(self.task(traffic, most))).next_power_of_two();
        let wake = match pass {
            Some(pass) => pass.crew || traffic >= WAKE,
            None => self.pace.start(traffic) >= WAKE,
        };
        self.crew.share(units, grain, wake, run);
        if pass.is_none() {
            self.pace.prolong();
        }
    }

    /// The traffic that a thread takes on at a time.
    fn task(&self, traffic: usize, most: usize) -> usize {
        (traffic / (4 * self.threads())).clamp(TASK.0, most)
    }

    /// Sets `len` bytes.
    ///
    /// # Safety
    /// They are writable from `dst`, and nothing else touches them.
    pub unsafe fn set(&self, dst: *mut u8, len: usize, byte: u8) {
        let address = dst.expose_provenance();
        let set = |part: Range<usize>| {
            let start = std::ptr::with_exposed_provenance_mut::<u8>(address + part.start);
            // SAFETY: the caller's promise; the crew hands out each byte once.
            unsafe { start.write_bytes(byte, part.len()) }
        };
        // A huge page at a time, since the memory may be fresh.
        self.crew.share(len, pages::HUGE, true, &set);
    }
}

/// Lets the threads of the process's crew end.
pub(crate) fn dismiss() {
    Crew::shared().dismiss();
}

/// What a walk costs, as the bytes of a dense copy. A sparse run also pays for its gaps, up to a
/// cache line.
pub(crate) fn traffic(walk: &Walk) -> usize {
    let steps = walk.axes.iter().map(reach).filter(|&step| step > 0);
    let step = steps.min().max(walk.axes.first().map(|axis| axis.dst as usize));
    let per_run = step.map_or(0, |step| step.clamp(RUN_COST, CACHE_LINE));
    walk.rows().saturating_mul(per_run.max(walk.run))
}

/// The same for `count` small copies of `bytes` in all.
pub(crate) fn scattered_traffic(count: usize, bytes: usize) -> usize {
    bytes.saturating_add(count * CACHE_LINE)
}

/// How far apart the source's steps are.
fn reach(axis: &Axis) -> usize {
    axis.src.unsigned_abs()
}

/// Whether the source's steps fall on few sets of the first cache.
fn clashes(axis: Axis) -> bool {
    axis.src != 0 && axis.src % CLASHING_STEP == 0
}

/// Cuts `units` of a line that repeats along `outer` into its parts within each repeat: the
/// offsets of the repeat, and the units within its `len`.
fn segments(
    outer: &Walk,
    len: usize,
    units: Range<usize>,
) -> impl Iterator<Item = (isize, isize, Range<usize>)> {
    let (first, mut start) =
        if units.start == 0 { (0, 0) } else { (units.start / len, units.start % len) };
    let mut left = units.len();
    outer.offsets_from(first).map_while(move |(src, dst)| {
        let part = start..len.min(start + left);
        (start, left) = (0, left - part.len());
        (!part.is_empty()).then_some((src, dst, part))
    })
}
