//! Every threshold that planning uses. `docs/performance.md` has the measurements behind them.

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
/// Up to this size, the driver stages pageable rows faster than we do.
pub(super) const DRIVER_STAGED_BYTES: usize = 64 * KIB;

/// The link idles while the first chunk is packed or the last is unpacked, so that chunk is an
/// eighth of the copy, within these bounds.
pub(super) const EDGE_CHUNK: (usize, usize) = (512 * KIB, 2 * MIB);
/// A chunk is at most this many times the bytes whose crossing hides its kernel.
pub(super) const CHUNK_GROWTH: usize = 16;
/// The largest chunk, a power of two.
pub(super) const MAX_CHUNK: usize = 16 * MIB;
/// The largest chunk when the host touches it too, so that it stays in cache.
pub(super) const MAX_HOST_CHUNK: usize = MIB;

/// The device scratch that all of a device's copies may hold at once.
pub(crate) const MAX_SCRATCH: usize = 64 * MIB;
