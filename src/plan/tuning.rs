//! Every threshold that planning uses. `docs/performance.md` has the measurements behind them.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub(crate) fn knob(i: usize) -> usize {
    static K: std::sync::LazyLock<Vec<usize>> = std::sync::LazyLock::new(|| {
        let mut k = vec![256, 256 * KIB, MIB, 4, 8 * MIB, 1, 256, 0, 0, 0];
        for item in std::env::var("KNOBS").unwrap_or_default().split_terminator(',') {
            let (i, v) = item.split_once('=').unwrap_or_default();
            k[i.parse::<usize>().unwrap_or(9)] = v.parse().unwrap_or(0);
        }
        k
    });
    K[i]
}

/// The copy engine keeps up with the link on rows of at least this many bytes.
pub(super) fn wide_row() -> usize {
    knob(0)
}
/// Up to this many rows of any width, the copy engine beats a kernel launch.
pub(super) const FEW_ROWS: usize = 1024;
/// A copy that takes several DMA calls hides their cost if each moves this much.
pub(super) const BYTES_PER_CALL: usize = 4 * MIB;
/// Up to this size, a kernel that reaches host memory itself beats a kernel and a DMA.
pub(super) fn direct_bytes() -> usize {
    knob(1)
}
/// Up to this size, the driver stages pageable rows faster than we do.
pub(super) const DRIVER_STAGED_BYTES: usize = 64 * KIB;

/// The link idles while the first chunk is packed or the last is unpacked, so those are small.
pub(super) fn edge_chunk() -> usize {
    knob(2)
}
/// A chunk is at most this many times the bytes that hide its kernel.
pub(super) fn chunk_growth() -> usize {
    knob(3)
}
/// The largest chunk, a power of two.
pub(super) fn max_chunk() -> usize {
    knob(4)
}
/// The largest chunk when the host touches it too, so that it stays in cache.
pub(super) const MAX_HOST_CHUNK: usize = MIB;

/// The device scratch that all of a device's copies may hold at once.
pub(crate) const MAX_SCRATCH: usize = 64 * MIB;
