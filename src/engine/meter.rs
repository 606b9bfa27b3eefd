//! Counts copies, in a few nanoseconds each. Each thread writes to the table of its seat.

use crate::pool::{SEATS, seat};
use crate::{Direction, Result, Route, Transfers};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// From this many bytes, two readings of the clock are lost in a copy's time.
const ALWAYS_TIMED: usize = 1 << 20;
/// Smaller copies are all timed at first, and then one for this many. A prime meets every step
/// of a loop.
const SAMPLING: u64 = 31;
const PACKED_BITS: u32 = 44;

#[derive(Default)]
pub(super) struct Meter(Box<[Table; SEATS]>);

#[derive(Default)]
#[repr(align(128))]
struct Table([Row; Direction::ALL.len()]);

#[derive(Default)]
struct Row {
    /// Threads that share a seat race on it, which only blurs the sampling.
    small_copies: AtomicU64,
    cells: [Cell; Route::ALL.len()],
}

#[derive(Default)]
struct Cell {
    /// The latest small copies, above `PACKED_BITS` of their bytes: one atomic addition counts both.
    packed: AtomicU64,
    copies: AtomicU64,
    bytes: AtomicU64,
    errors: AtomicU64,
    nanos: AtomicU64,
    timed_bytes: AtomicU64,
}

impl Meter {
    /// Runs a copy, which says what route it takes, and counts it.
    #[inline]
    pub fn time(
        &self,
        direction: Direction,
        bytes: usize,
        copy: impl FnOnce(&mut Route) -> Result<()>,
    ) -> Result<()> {
        let (row, mut route) = (self.row(direction), Route::Dma);
        let weight = if bytes >= ALWAYS_TIMED { 1 } else { row.weight() };
        let start = (weight > 0).then(Instant::now);
        let result = copy(&mut route);
        let cell = &row.cells[route as usize];
        cell.add(bytes, result.is_ok());
        if let Some(start) = start.filter(|_| result.is_ok()) {
            cell.nanos.fetch_add(start.elapsed().as_nanos() as u64 * weight, Relaxed);
            cell.timed_bytes.fetch_add(bytes as u64 * weight, Relaxed);
        }
        result
    }

    /// Counts a copy whose end is not seen.
    pub fn note(&self, direction: Direction, route: Route, bytes: usize, started: bool) {
        self.row(direction).cells[route as usize].add(bytes, started);
    }

    #[inline]
    fn row(&self, direction: Direction) -> &Row {
        &self.0[seat()].0[direction as usize]
    }

    pub fn read(&self) -> Vec<(Direction, Route, Transfers)> {
        let total = |direction: Direction, route: Route| {
            let cells =
                self.0.iter().map(|table| &table.0[direction as usize].cells[route as usize]);
            (direction, route, cells.map(Cell::read).fold(Transfers::default(), Transfers::plus))
        };
        let all = Direction::ALL.map(|direction| Route::ALL.map(|route| total(direction, route)));
        all.into_iter().flatten().filter(|(.., it)| it.copies + it.errors > 0).collect()
    }

    pub fn reset(&self) {
        for row in self.0.iter().flat_map(|table| &table.0) {
            let cells = row.cells.iter().flat_map(Cell::counters);
            cells.chain([&row.small_copies]).for_each(|counter| counter.store(0, Relaxed));
        }
    }
}

impl Row {
    /// How many copies the time of the next small one stands for.
    #[inline]
    fn weight(&self) -> u64 {
        let count = self.small_copies.load(Relaxed) + 1;
        self.small_copies.store(count, Relaxed);
        if count <= SAMPLING { 1 } else { SAMPLING * u64::from(count.is_multiple_of(SAMPLING)) }
    }
}

impl Cell {
    #[inline]
    fn add(&self, bytes: usize, succeeded: bool) {
        let unpacked = if !succeeded {
            self.errors.fetch_add(1, Relaxed);
            return;
        } else if bytes >= ALWAYS_TIMED {
            (1, bytes as u64)
        } else if self.packed.fetch_add((1 << PACKED_BITS) + bytes as u64, Relaxed) >> 62 > 0 {
            // Long before either part could overflow.
            unpack(self.packed.swap(0, Relaxed))
        } else {
            return;
        };
        self.copies.fetch_add(unpacked.0, Relaxed);
        self.bytes.fetch_add(unpacked.1, Relaxed);
    }

    fn counters(&self) -> [&AtomicU64; 6] {
        [&self.packed, &self.copies, &self.bytes, &self.errors, &self.nanos, &self.timed_bytes]
    }

    fn read(&self) -> Transfers {
        let [packed, copies, bytes, errors, nanos, timed_bytes] =
            self.counters().map(|it| it.load(Relaxed));
        let (small, time) = (unpack(packed), Duration::from_nanos(nanos));
        Transfers { copies: copies + small.0, bytes: bytes + small.1, errors, time, timed_bytes }
    }
}

fn unpack(packed: u64) -> (u64, u64) {
    (packed >> PACKED_BITS, packed % (1 << PACKED_BITS))
}

#[test]
fn packed_counts_do_not_overflow() {
    let (meter, bytes) = (Meter::default(), ALWAYS_TIMED - 1);
    (0..3_000_000).for_each(|_| meter.note(Direction::Upload, Route::Dma, bytes, true));
    let [(.., all)] = meter.read()[..] else { unreachable!() };
    assert_eq!((all.copies, all.bytes), (3_000_000, 3_000_000 * bytes as u64));
}
