//! What the copy engine can do in one call, and when it is the best way.

use super::tuning::{BYTES_PER_CALL, FEW_ROWS, SOME_ROWS, WIDE_ROW};
use crate::layout::{Axis, Walk};

/// A walk as a loop of DMA calls.
pub(crate) struct Dma {
    /// What one call copies: at most an axis of rows, then one of planes.
    pub call: Walk,
    /// Where each call starts.
    pub starts: Walk,
}

impl Dma {
    pub fn new(walk: &Walk, max_pitch: usize) -> Self {
        let axes = &walk.axes;
        let pitch = |stride: isize| (walk.run as isize..=max_pitch as isize).contains(&stride);
        let usable = || (0..axes.len()).filter(|&i| pitch(axes[i].src) && pitch(axes[i].dst));
        let rows = usable().map(|row| (row, None));
        let planes = usable().flat_map(|row| {
            let planes = usable().filter(move |&plane| stacks(&axes[row], &axes[plane]));
            planes.map(move |plane| (row, Some(plane)))
        });
        let covered = |&(row, plane): &(usize, Option<usize>)| {
            axes[row].len * plane.map_or(1, |plane| axes[plane].len)
        };
        let (mut call, mut starts) = (Walk::dense(walk.run), walk.clone());
        if let Some((row, plane)) = rows.chain(planes).max_by_key(covered) {
            // The plane has the larger strides, so it stands later and is removed first.
            let plane = plane.map(|plane| starts.axes.remove(plane));
            call.axes.push(starts.axes.remove(row));
            call.axes.extend(plane);
        }
        Self { call, starts }
    }

    pub fn calls(&self) -> usize {
        self.starts.rows()
    }

    /// Whether calls fill each other's gaps in the source, or else in the destination.
    pub fn interleaves(&self, source: bool) -> bool {
        let step = |axis: &Axis| axis.step(source).unsigned_abs();
        self.starts.axes.iter().any(|a| self.call.axes.iter().any(|b| step(a) < step(b)))
    }

    /// Whether no kernel or host pass would help.
    pub fn is_fast(&self) -> bool {
        let (rows, width) = (self.call.rows(), self.call.run);
        let some = rows <= SOME_ROWS.0 && width >= SOME_ROWS.1;
        (self.calls() == 1 || self.call.bytes() >= BYTES_PER_CALL)
            && (rows <= FEW_ROWS || some || width >= WIDE_ROW)
    }
}

/// Whether a step of `plane` is a whole number of rows, and clears them all, on both sides.
fn stacks(row: &Axis, plane: &Axis) -> bool {
    let clears = |step: isize, pitch: isize| step % pitch == 0 && step / pitch >= row.len as isize;
    clears(plane.src, row.src) && clears(plane.dst, row.dst)
}
