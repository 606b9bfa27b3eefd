//! Every threshold that planning uses.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The copy engine keeps up with the link on rows of at least this many bytes.
pub(super) const WIDE_ROW: usize = KIB;
/// Up to this many rows of any width, it beats a kernel launch.
pub(super) const FEW_ROWS: usize = 4096;
/// Up to this many rows of at least this width, it beats a kernel and a DMA.
pub(super) const SOME_ROWS: (usize, usize) = (16 * 1024, 128);
/// A copy that takes several DMA calls hides their cost if each moves this much.
pub(super) const BYTES_PER_CALL: usize = 4 * MIB;
/// Up to this many words, a kernel that reaches host memory itself beats a kernel and a DMA.
pub(super) const DIRECT_WORDS: usize = 256 * 1024;
/// Up to this size, the driver stages dense pageable memory as fast as we do,
pub(crate) const DRIVER_STAGED_BYTES: usize = 64 * KIB;
/// except that it takes a microsecond longer over a download of up to this size.
pub(super) const TINY_DOWNLOAD: usize = 8 * KIB;
/// So many bytes of a burst do not repay waking the crew, and if dense are left to the driver.
pub(crate) const COLD_BYTES: usize = 2 * MIB;
/// From this size, a host pass gains from the crew.
pub(crate) const CREW_BYTES: usize = 128 * KIB;
/// Above this size, the ring is best filled through the shared cache.
pub(crate) const SUSTAINED_BYTES: usize = 8 * MIB;

/// The link idles while the first chunk is packed or the last is unpacked, so that chunk is an
/// eighth of the copy, within these bounds.
pub(super) const EDGE_CHUNK: (usize, usize) = (512 * KIB, 2 * MIB);
/// A chunk is at most this many times the bytes whose crossing hides its kernel: going down, and
/// going up, where narrow writes slow the kernel.
pub(super) const CHUNK_GROWTH: (usize, usize) = (16, 4);
/// The bounds of an edge chunk when the host touches each chunk too: on one thread, and with the crew.
pub(super) const HOST_EDGE_CHUNK: [(usize, usize); 2] = [(128 * KIB, MIB), (512 * KIB, MIB)];
/// The lanes of a pipeline without a host pass, and with one.
pub(crate) const LANES: (usize, usize) = (2, 3);

/// Progress is reported after each eighth of a copy, within these bounds. The link idles then.
pub(super) const PROGRESS_STEP: (usize, usize) = (16 * MIB, 128 * MIB);

/// Up to this many bytes, a stream's pageable copy passes through one pinned block, and whoever submits
/// it starts the GPU's part.
pub(crate) const INLINE_BYTES: usize = CREW_BYTES;
/// Up to this much, whoever submits to a stream of the CPU device does the copy. Its gaps count too.
pub(crate) const INLINE_TRAFFIC: usize = 512 * KIB;
/// The calls that a stream keeps queued. With about four times as many, the driver would block.
pub(crate) const QUEUED_CALLS: usize = 256;
/// The bytes that it keeps queued on a device with one queue: hardware, and software, whose driver makes
/// each submission wait for the last.
#[cfg(feature = "wgpu")]
pub(crate) const QUEUED_BYTES: [usize; 2] = [64 * MIB, 256 * KIB];

/// The most bytes that an estimate copies at once.
pub(crate) const SAMPLE_BYTES: usize = 32 * MIB;
/// With its gaps, a side of that may take this many times as much.
pub(super) const SAMPLE_SPREAD: usize = 4;
/// A gap costs no more once it is this long.
pub(super) const SAMPLE_GAP: usize = 64 * KIB;

/// Up to this many pieces, a call for each beats a table.
pub(crate) const FEW_PIECES: usize = 2;
/// The most bytes for one warp.
pub(super) const CELL_BYTES: usize = 16 * KIB;
/// A piece with more cells than this is worth a copy of its own.
pub(super) const PIECE_CELLS: usize = 256;
/// The cells of the first launch, and of the largest. The next table is written while one runs.
pub(crate) const TABLE_CELLS: (usize, usize) = (256, 4096);
static_assertions::const_assert!(PIECE_CELLS <= TABLE_CELLS.0);
/// Runs in host memory that lie apart cross the link well from this many bytes.
pub(super) const HOST_RUN: usize = 128;

/// A size of staging block, and how many of them a device's copies may use at once.
pub(crate) struct StagingSize {
    pub bytes: usize,
    pub scratch: usize,
    pub ring: usize,
}

/// Scratch and ring each add up to 64 MiB, so that is also the most they leave in the pools.
pub(crate) const STAGING: [StagingSize; 3] = [
    // For a thread that works alone, whose chunk should stay in its cache.
    StagingSize { bytes: 512 * KIB, scratch: 16, ring: 96 },
    // For the one host pass that has the crew.
    StagingSize { bytes: 4 * MIB, scratch: 6, ring: 4 },
    // For a device pass alone.
    StagingSize { bytes: 16 * MIB, scratch: 2, ring: 0 },
];
