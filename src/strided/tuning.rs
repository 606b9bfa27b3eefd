//! Every threshold of the host loops.

use std::time::Duration;

const KIB: usize = 1 << 10;

/// Below this size, a copy may skip preparing even if it fills or drains staging.
pub const SMALL: usize = 16 * KIB;
/// In cache, this many runs are not worth preparing for.
pub const FEW_RUNS: usize = 1024;
/// Nor are more, if their innermost loop has this many steps,
pub const LONG_LOOP: usize = 8;
/// up to this many for each byte of a run. Beyond that, vectors make up for their preparing.
pub const SCALAR_RUNS: usize = 4096;
/// The least traffic that a run counts for.
pub const RUN_COST: usize = 8;
/// From this much traffic, threads that are still awake help.
pub const SHARE: usize = 128 * KIB;
/// From this much in a burst, sleeping threads are worth waking.
pub const WAKE: usize = 1024 * KIB;
/// From this size, the destination would not stay in cache, so stores bypass it.
pub const STREAM: usize = 8192 * KIB;
/// The least and the most traffic that a thread takes on at a time.
pub const TASK: (usize, usize) = (16 * KIB, 256 * KIB);

/// More threads than this find no memory bandwidth left.
pub const MAX_THREADS: usize = 32;
/// From this many threads, their caches together would keep the ring, and they can spare the time
/// to push it out.
pub const DEMOTING_THREADS: usize = 6;
/// How long a helper stays awake without work, and so the longest gap within a burst.
pub const LINGER: Duration = Duration::from_micros(300);
/// The caller wakes one helper, and each helper up to this many more.
pub const FAN_OUT: usize = 3;
/// A waiting thread offers its core to others after this many spins.
pub const SPINS: usize = 64;

/// A block of a line, which stays in the first cache.
pub const BLOCK_BYTES: usize = 8 * KIB;
/// The most runs and bytes in a cell whose runs take turns along the line.
pub const SMALL_CELL: (usize, usize) = (8, 64);
/// The most in a cell that is copied a step at a time.
pub const LARGE_CELL: (usize, usize) = (256, 4 * KIB);
/// Lines stream dense rows of at least this many bytes: in one plane, and in several.
pub const STREAMED_ROW: (usize, usize) = (256, 2 * KIB);
/// An axis shorter than this joins the cell if it can.
pub const SHORT_LINE: usize = 64;
/// The source of a strip, which stays in the second cache, and the least that is worth cutting up.
pub const STRIP: (usize, usize) = (192 * KIB, 768 * KIB);
/// The bytes of a strip that a page counts for, by its share of the TLB.
pub const PAGE_COST: usize = 320;
/// An outer axis goes inside the strips if its step is below this, and below that of an inner one.
pub const NEAR_STEP: usize = 2 * KIB;
/// Tiles pay from this many runs in their plane: where lines would lose their cache lines, where
/// tiles have vectors, and otherwise.
pub const TILED_PLANE: (usize, usize, usize) = (128, 512, 2048);
/// They also need about this many runs along each side.
pub const TILED_SIDE: usize = 8;
/// Lines find a cache line again if at most this many runs come between two reads of it.
pub const REUSE_RUNS: usize = 4096;
/// They find it in the first cache after this many,
pub const NEAR_RUNS: usize = 256;
/// unless their step is a multiple of this, and so falls on few of its sets.
pub const CLASHING_STEP: isize = 512;
/// A tile, which stays there beside its source.
pub const TILE_BYTES: usize = 16 * KIB;
/// The least bytes in a row of a tile: in a short one, and in a long one.
pub const TILE_ROW: (usize, usize) = (128, 512);
/// How many bytes ahead the source of a long run into staging is prefetched.
#[cfg(target_arch = "x86_64")]
pub const STREAM_AHEAD: usize = KIB;
/// The same for runs of a few cache lines, in bytes of those runs.
pub const RUNS_AHEAD: usize = 4 * KIB;
/// How many rows of a tile's source are prefetched.
pub const ROWS_AHEAD: usize = 16;
