//! How one piece of a batch goes into the table.

use super::Cell;
use super::tuning::{CELL_BYTES, HOST_RUN, PIECE_CELLS, TABLE_CELLS};

use crate::layout::{Axes, Axis, Walk};

/// How many cells or pieces can be prepared in the time that the `sent` ones hide.
pub(crate) fn next_table(sent: usize) -> usize {
    sent.saturating_mul(2).clamp(TABLE_CELLS.0, TABLE_CELLS.1)
}

/// Whether a kernel would reach the source, or else the destination, in scraps. Those cross a link badly.
pub(crate) fn is_scattered(run: usize, axes: &[Axis], source: bool) -> bool {
    let steps = axes.iter().map(|axis| axis.step(source).unsigned_abs());
    run < HOST_RUN && steps.filter(|&step| step > 0).min().is_some_and(|step| step > run)
}

/// Replaces `cells` with those of a piece that starts at 0. It has none if it would have too many.
#[inline]
pub(crate) fn cut(run: usize, axes: &[Axis], upload: bool, cells: &mut Vec<Cell>) {
    cells.clear();
    if axes.is_empty() && run <= CELL_BYTES {
        return cells.push(Cell { run: run as u32, lens: [1; 2], ..Cell::default() });
    }
    let mut outer = Walk { axes: Axes::from_slice(axes), ..Walk::dense(run) };
    if upload {
        // The side across the link is the one to keep in order. A step of 0 goes last.
        outer.axes.sort_unstable_by_key(|axis| axis.src.unsigned_abs().wrapping_sub(1));
    }
    let mut inner = || if outer.axes.is_empty() { Axis::ONCE } else { outer.axes.remove(0) };
    let [x, y, z] = [Axis::bytes(run), inner(), inner()];
    let width = x.len.min(CELL_BYTES);
    let height = y.len.min(CELL_BYTES / width);
    let depth = z.len.min(CELL_BYTES / width / height);
    let count = x.len.div_ceil(width) * y.len.div_ceil(height) * z.len.div_ceil(depth);
    if count * outer.rows() > PIECE_CELLS {
        return;
    }
    let parts = |axis: Axis, side: usize| {
        (0..axis.len).step_by(side).map(move |at| (at as isize, side.min(axis.len - at) as u32))
    };
    for (src, dst) in outer.offsets() {
        for (k, planes) in parts(z, depth) {
            for (j, rows) in parts(y, height) {
                cells.extend(parts(x, width).map(|(i, run)| Cell {
                    src: (src + k * z.src + j * y.src + i) as i64,
                    dst: (dst + k * z.dst + j * y.dst + i) as i64,
                    src_steps: [y.src as i64, z.src as i64],
                    dst_steps: [y.dst as i64, z.dst as i64],
                    lens: [rows, planes],
                    run,
                    padding: 0,
                }));
            }
        }
    }
}
