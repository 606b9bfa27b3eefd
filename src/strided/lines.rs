//! Short runs along one long axis, the line. A unit is one step of it.
//!
//! Each step copies a cell: the runs of the short axes that lie close together on either side,
//! such as the channels of a pixel or a small matrix.

use super::shuffle::{self, Shuffle, VECTOR};
use super::store::{self, Ahead, Cells};
use super::tuning::{BLOCK_BYTES, LARGE_CELL, LONG_LOOP, SHORT_LINE, SMALL_CELL, STREAMED_ROW};
use super::{CACHE_LINE, Ends, Loop, nest, reach, segments, strips};
use crate::layout::{Axes, Axis, Walk};
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Longer runs are for `Rows`.
pub(super) const MAX_RUN: usize = 1024;
static_assertions::const_assert!(
    MAX_RUN <= BLOCK_BYTES && SMALL_CELL.1 <= BLOCK_BYTES && LARGE_CELL.1 <= BLOCK_BYTES
);

pub(super) struct Lines {
    run: usize,
    /// The runs of one step, as they are first written: to the destination, or to the buffer.
    cell: SmallVec<[(isize, isize); 4]>,
    /// Its axes instead, where plain loops beat that table.
    nested: Axes,
    line: Axis,
    /// The part of the cell that is close together only in the source.
    planes: Axis,
    outer: Walk,
    /// Steps in a block, which stays in the first cache while each run of the cell takes its turn.
    block: usize,
    /// Blocks are gathered in a buffer, and streamed out of it.
    buffered: bool,
    shuffle: Option<Shuffle>,
}

/// How the axes of a walk are used, as indices. Those below `line` are the cell's.
pub(super) struct Roles {
    line: usize,
    planes: Option<usize>,
    /// An axis that reads nearer than the line does, and so reads each cache line again.
    pub across: Option<usize>,
}

impl Roles {
    pub fn new(walk: &Walk) -> Self {
        let axes = &walk.axes[..];
        let within = |runs: usize, (most, bytes)| runs <= most && runs * walk.run <= bytes;
        // Tiles have no fast way for less than a vector.
        let small = |runs: usize| within(runs, SMALL_CELL) || runs * walk.run < VECTOR;
        let (mut line, mut runs) = (0, 1);
        while line + 1 < axes.len() && small(runs * axes[line].len) {
            (line, runs) = (line + 1, runs * axes[line].len);
        }
        let nearer =
            |&i: &usize| (1..reach(&axes[line]).min(CACHE_LINE)).contains(&reach(&axes[i]));
        let across = (line + 1..axes.len()).filter(nearer).min_by_key(|&i| reach(&axes[i]));
        let long = axes[line].len >= VECTOR && reach(&axes[line]) <= CACHE_LINE;
        if across.is_some_and(|i| long && small(runs * axes[i].len)) {
            return Self { line, planes: across, across: None };
        }
        // A short line costs more to start than to copy, unless shuffles do it.
        while let [axis, _, ..] = axes[line..]
            && (axis.len < SHORT_LINE || nest::repeats(walk.run, axis))
            && within(runs * axis.len, LARGE_CELL)
            && runs * axis.len * 8 <= walk.rows()
            && !(walk.run <= 2
                && axis.len >= 2 * VECTOR
                && !shuffle::takes_rows(axes[line + 1], walk.run * runs * axis.len, walk.bytes())
                && (1..=4 * runs * walk.run).contains(&reach(&axis)))
        {
            (line, runs) = (line + 1, runs * axis.len);
        }
        Self { line, planes: None, across }
    }

    /// The walk in [`strips`], which keep its cell and line.
    pub fn strips(&self, walk: &Walk) -> Option<[Walk; 2]> {
        self.planes.is_none().then(|| strips::cut(walk, self.line))?
    }
}

impl Lines {
    pub fn new(walk: &Walk, roles: &Roles, stream: bool) -> Self {
        let (axes, run) = (&walk.axes[..], walk.run);
        let (line, planes) = (axes[roles.line], roles.planes.map_or(Axis::ONCE, |i| axes[i]));
        let rest = (roles.line + 1..axes.len()).filter(|&i| Some(i) != roles.planes);
        let outer = Walk { axes: rest.map(|i| axes[i]).collect(), ..*walk };
        let mut cell = Walk { axes: axes[..roles.line].into(), ..Walk::dense(run) };

        let extend = |bytes, axis: &Axis| (axis.dst as usize == bytes).then_some(bytes * axis.len);
        let dense = axes[..=roles.line].iter().try_fold(run, extend);
        let continued = |bytes| outer.axes.first().and_then(|axis| extend(bytes, axis));
        let least = if planes.len > 1 { STREAMED_ROW.1 } else { STREAMED_ROW.0 };
        let long = |bytes: usize| continued(bytes).unwrap_or(bytes) >= least;
        let buffered = stream && dense.is_some_and(long);
        let block = 1 << (BLOCK_BYTES / (cell.bytes() * planes.len)).ilog2();
        if planes.len > 1 {
            let dst = if buffered { block as isize * line.dst } else { planes.dst };
            cell.axes.push(Axis { dst, ..planes });
        }
        let shuffle = dense.and_then(|_| Shuffle::new(&cell, line, walk.bytes(), buffered));
        let long = |&axis: &Axis| nest::repeats(run, axis) || (axis.len >= LONG_LOOP && !stream);
        let (cell, nested) = match cell.axes.first().is_some_and(long) {
            true => (SmallVec::new(), cell.axes),
            false => (cell.offsets().collect(), Axes::new()),
        };
        Self { run, cell, nested, line, planes, outer, block, buffered, shuffle }
    }

    /// Writes `len` steps to `out`. The next block's source is `next` bytes on.
    ///
    /// # Safety
    /// They are steps of the line from `src`, and `out` has room for them as the cell lays them out.
    #[inline]
    unsafe fn gather(&self, ends: Ends, src: *const u8, out: *mut u8, len: usize, next: isize) {
        let (run, cell, line) = (self.run, &self.cell[..], Axis { len, ..self.line });
        // SAFETY: the caller's promise.
        unsafe {
            if self
                .shuffle
                .as_ref()
                .is_some_and(|shuffle| shuffle.run(ends.level, src, out, len, next))
            {
                return;
            }
            if !self.nested.is_empty() {
                let mut axes = self.nested.clone();
                axes.push(line);
                return nest::copy(src, out, run, &axes);
            }
            if cell.len() > SMALL_CELL.0.min(line.len) || (cell.len() > 1 && run >= VECTOR) {
                return store::runs(src, out, run, Cells { cell, line });
            }
            if ends.stream && run >= CACHE_LINE {
                return store::runs(src, out, run, Ahead { line, run });
            }
            for &(from, to) in cell {
                store::steps(src.offset(from), out.offset(to), run, line);
            }
        }
    }

    /// Streams `len` steps of each plane out of the buffer.
    ///
    /// # Safety
    /// `gather` put them there, and they are writable from `dst`. The caller finishes the stores.
    unsafe fn flush(&self, buffer: *const u8, dst: *mut u8, len: usize) {
        let step = self.line.dst as usize;
        for plane in (0..self.planes.len).filter(|_| len > 0) {
            // SAFETY: the caller's promise.
            unsafe {
                let dst = dst.offset(plane as isize * self.planes.dst);
                store::bytes::<false>(buffer.add(plane * self.block * step), dst, len * step, true);
            }
        }
    }
}

impl Loop for Lines {
    fn units(&self) -> usize {
        self.line.len * self.outer.rows()
    }

    unsafe fn run(&self, ends: Ends, units: Range<usize>) {
        let Self { line, block, .. } = *self;
        let mut buffer = [MaybeUninit::<u8>::uninit(); BLOCK_BYTES];
        let (buffer, step) = (buffer.as_mut_ptr().cast::<u8>(), line.dst as usize);
        // The steps in the buffer, which may come from several lines, and where they go.
        let (mut held, mut target) = (0, ends.dst);
        // SAFETY: these are steps of the line, and the buffer never holds more than a block.
        // The caller finishes streamed stores.
        unsafe {
            for (src, dst, Range { mut start, end }) in segments(&self.outer, line.len, units) {
                while start < end {
                    // After the end of a line comes the start of the next.
                    let next = |len: usize| match self.outer.axes.first() {
                        Some(outer) if start + len == line.len => {
                            outer.src - start as isize * line.src
                        }
                        _ => len as isize * line.src,
                    };
                    let src = ends.src.offset(src + start as isize * line.src);
                    let dst = ends.dst.offset(dst + start as isize * line.dst);
                    if !self.buffered {
                        let len =
                            if self.cell.len() == 1 { end - start } else { block.min(end - start) };
                        self.gather(ends, src, dst, len, next(len));
                        start += len;
                        continue;
                    }
                    if dst != target.wrapping_add(held * step) {
                        self.flush(buffer, target, held);
                        (held, target) = (0, dst);
                    }
                    let mut len = (block - held).min(end - start);
                    // Once a block ends on a cache line, later ones have no partial lines.
                    let aligned =
                        |&len: &usize| (dst.addr() + len * step).is_multiple_of(CACHE_LINE);
                    let last = held + len == block;
                    if last && dst.addr().is_multiple_of(1 << step.trailing_zeros().min(6)) {
                        len = (1..=len).rev().take(CACHE_LINE).find(aligned).unwrap_or(len);
                    }
                    self.gather(ends, src, buffer.add(held * step), len, next(len));
                    (held, start) = (held + len, start + len);
                    if last {
                        self.flush(buffer, target, std::mem::take(&mut held));
                        target = dst.wrapping_add(len * step);
                    }
                }
            }
            self.flush(buffer, target, held);
        }
    }
}
