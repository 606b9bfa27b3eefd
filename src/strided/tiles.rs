//! Transpositions: the destination advances along one group of axes, `x`, and the source along
//! another, `y`. A unit is a patch of that plane, small enough for the TLB.
//!
//! A patch is done in tiles. Each is transposed into a buffer in the first cache and copied out in
//! rows, so that both sides see whole cache lines whatever their strides.

use super::shuffle::VECTOR;
use super::tuning::{
    NEAR_RUNS, REUSE_RUNS, ROWS_AHEAD, TILE_BYTES, TILE_ROW, TILED_PLANE, TILED_SIDE,
};
use super::{CACHE_LINE, Ends, Loop, clashes, segments, store};
use crate::layout::{Axis, Walk};
use fearless_simd::{Simd, dispatch, prelude::*, u8x16, u16x8, u16x16, u32x4, u32x8, u64x2, u64x4};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The longest side of a patch, in runs.
const MAX_SIDE: usize = 512;
/// A group takes in the axes that continue it until it spans this much.
const GROUP_BYTES: usize = 1024;

pub(super) struct Tiles {
    run: usize,
    /// Each group is one even progression on its own side, with the step of its first axis.
    x: Walk,
    y: Walk,
    outer: Walk,
    /// Runs along `x` and `y`.
    tile: (usize, usize),
    patch: (usize, usize),
    /// How many rows ahead the source is prefetched.
    ahead: usize,
}

#[repr(align(64))]
struct Buffer([MaybeUninit<u8>; TILE_BYTES]);

/// Runs at these offsets, to adjacent places.
#[derive(Clone, Copy)]
struct Gather<'a> {
    from: &'a [isize],
    run: usize,
}

impl store::Pattern for Gather<'_> {
    #[inline(always)]
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        for (i, &at) in self.from.iter().enumerate() {
            copy(src.wrapping_offset(at), dst.wrapping_add(i * self.run));
        }
    }
}

impl Tiles {
    /// `across` is the axis that the source advances along. A patch has about `task` bytes. A
    /// copy that is too small to share has none, and is taken to be in cache.
    pub fn new(walk: &Walk, across: usize, stream: bool, task: Option<usize>) -> Self {
        let (run, mut outer) = (walk.run, walk.clone());
        let (mut x, mut y) = (Walk::dense(run), Walk::dense(run));
        let upwards = |outer: &mut Walk, i: usize| {
            let mut axis = outer.axes.remove(i);
            if axis.src < 0 {
                axis.reverse(&mut outer.src, &mut outer.dst);
            }
            axis
        };
        y.axes.push(upwards(&mut outer, across));
        x.axes.push(outer.axes.remove(0));
        loop {
            let next = |group: &Walk, step: fn(&Axis) -> isize| {
                let end = step(&group.axes[0]).checked_mul(group.rows() as isize)?;
                let open = group.bytes() < GROUP_BYTES;
                outer.axes.iter().position(|axis| open && step(axis).abs() == end)
            };
            match (next(&x, |axis| axis.dst), next(&y, |axis| axis.src)) {
                (Some(i), other) if other.is_none() || x.rows() <= y.rows() => {
                    x.axes.push(outer.axes.remove(i))
                }
                (_, Some(i)) => y.axes.push(upwards(&mut outer, i)),
                _ => break,
            }
        }
        let sides = |bytes: usize, least_x: usize| {
            let runs = 1 << (bytes / run).ilog2();
            let wide = (1 << (usize::ilog2(runs) / 2))
                .max(least_x)
                .max(runs / y.rows().next_power_of_two());
            let wide = wide.min(MAX_SIDE).min(x.rows().next_power_of_two());
            (wide, (runs / wide).min(MAX_SIDE))
        };
        // Streaming leaves a row's partial lines to ordinary stores, which wait for memory.
        let ragged = y.axes.iter().any(|axis| axis.dst % CACHE_LINE as isize != 0);
        // Single bytes would draw a long row from too many lines of the source.
        let long = task.is_none() || if stream { ragged } else { run > 1 };
        let row = if long { TILE_ROW.1 } else { TILE_ROW.0 };
        let tile = sides(TILE_BYTES, 1 << (row / run).max(1).ilog2());
        let patch = sides(task.unwrap_or(usize::MAX).max(TILE_BYTES), tile.0);
        Self { run, tile, patch, ahead: task.map_or(0, |_| ROWS_AHEAD), x, y, outer }
    }

    /// Whether the plane is worth its tables. `Lines` would copy `between` runs before it came back
    /// to a cache line, unless it has `strips`.
    pub fn pay(&self, between: usize, strips: bool) -> bool {
        let (x, y) = (self.x.rows(), self.y.rows());
        let adjacent = matches!(self.run, 1 | 2 | 4 | 8) && self.y.axes[0].src == self.run as isize;
        let vectors = adjacent && x.min(y) * self.run >= VECTOR;
        let least = match (between > REUSE_RUNS, vectors) {
            (true, _) => TILED_PLANE.0,
            (_, true) => TILED_PLANE.1,
            (_, false) if between <= NEAR_RUNS && !clashes(self.x.axes[0]) => return false,
            (_, false) => TILED_PLANE.2,
        };
        let least_y = match strips && !clashes(self.x.axes[0]) {
            true if vectors => TILED_SIDE,
            true => 2 * TILED_SIDE,
            // A table over several axes is slow to fill, so more rows must share it.
            false if self.x.axes.len() > 1 => TILED_SIDE,
            false => TILED_SIDE / 2,
        };
        x * y >= least && (vectors || x >= TILED_SIDE) && y >= least_y
    }

    /// Patches along `x`. The grid may be shifted to align the destination, which takes one more.
    fn columns(&self) -> usize {
        let len = self.x.rows();
        if len <= self.patch.0 { 1 } else { (len + CACHE_LINE / self.run).div_ceil(self.patch.0) }
    }

    fn patches(&self) -> usize {
        self.columns() * self.y.rows().div_ceil(self.patch.1)
    }

    /// Copies one patch. `src` and `dst` are the plane's.
    ///
    /// # Safety
    /// As for `Loop::run`.
    unsafe fn patch(&self, ends: Ends, src: *const u8, dst: *mut u8, index: usize) {
        let Self { run, tile, patch, .. } = *self;
        let (x_step, y_step) = (self.x.axes[0].dst, self.y.axes[0].src);
        let columns = self.columns();
        let shift = if columns > 1 { dst.addr() % CACHE_LINE / run } else { 0 };
        let (left, top) = (index % columns * patch.0, index / columns * patch.1);
        let xs =
            left.saturating_sub(shift)..self.x.rows().min((left + patch.0).saturating_sub(shift));
        let ys = top..self.y.rows().min(top + patch.1);
        if xs.is_empty() {
            return;
        }
        let (mut from, mut to) =
            ([MaybeUninit::uninit(); MAX_SIDE], [MaybeUninit::uninit(); MAX_SIDE]);
        let from = table(&mut from, &self.x, xs.clone(), |src, _| src);
        let to = table(&mut to, &self.y, ys.clone(), |_, dst| dst);
        let mut buffer = Buffer([MaybeUninit::uninit(); TILE_BYTES]);
        let buffer = buffer.0.as_mut_ptr().cast::<u8>();

        // The first tile is the short one, so that the others are aligned.
        let (first, rest) = from.split_at(if left == 0 {
            (tile.0.saturating_sub(shift)).min(from.len())
        } else {
            0
        });
        let mut x = xs.start as isize;
        for from in first.chunks(tile.0).chain(rest.chunks(tile.0)) {
            for (y, to) in ys.clone().step_by(tile.1).zip(to.chunks(tile.1)) {
                let (src, dst) =
                    (src.wrapping_offset(y as isize * y_step), dst.wrapping_offset(x * x_step));
                let (row, pitch) = ((from.len() * run) as isize, self.y.axes[0].dst);
                let dense = x_step == run as isize;
                if dense && (pitch != row || !ends.stream) {
                    to.iter().for_each(|&at| {
                        store::expect(dst.wrapping_offset(at), row as usize, ends.stream)
                    });
                }
                // SAFETY: the tables hold rows of the plane, and a tile fits the buffer.
                unsafe {
                    self.transpose(ends, src, from, to.len(), buffer);
                    self.write(ends, buffer, from.len(), dst, to);
                }
            }
            x += from.len() as isize;
        }
    }

    /// Turns `len` runs of each of the rows at `from` into the columns of a dense buffer.
    ///
    /// # Safety
    /// Those runs are readable, and the buffer holds them.
    unsafe fn transpose(
        &self,
        ends: Ends,
        src: *const u8,
        from: &[isize],
        len: usize,
        buffer: *mut u8,
    ) {
        let (run, y_step) = (self.run, self.y.axes[0].src);
        let side = if y_step == run as isize { from.len().min(len) } else { 0 };
        macro_rules! blocks {
            ($vector:ident, $lanes:literal) => {
                dispatch!(ends.level, s => vectors::<_, $vector<_>, $lanes>(s, src, from, len, self.ahead, buffer))
            };
        }
        // SAFETY: the caller's promise; each arm has what its vector loop needs.
        unsafe {
            match (run, side) {
                (1, 16..) => blocks!(u8x16, 16),
                (2, 16..) => blocks!(u16x16, 16),
                (2, 8..) => blocks!(u16x8, 8),
                (4, 8..) => blocks!(u32x8, 8),
                (4, 4..) => blocks!(u32x4, 4),
                (8, 4..) => blocks!(u64x4, 4),
                (8, 2..) => blocks!(u64x2, 2),
                // Columns this short cost more to start than to copy.
                _ if len < from.len().min(VECTOR) => {
                    for y in 0..len {
                        let (src, row) =
                            (src.offset(y as isize * y_step), buffer.add(y * from.len() * run));
                        store::runs(src, row, run, Gather { from, run });
                    }
                }
                _ => {
                    let column = Axis { len, src: y_step, dst: (from.len() * run) as isize };
                    for (x, &at) in from.iter().enumerate() {
                        prefetch(src, from, x, self.ahead, len * y_step as usize);
                        store::steps(src.offset(at), buffer.add(x * run), run, column);
                    }
                }
            }
        }
    }

    /// Copies the buffer's rows of `len` runs to the rows at `to`.
    ///
    /// # Safety
    /// The buffer holds them, and they are writable. The caller finishes streamed stores.
    unsafe fn write(
        &self,
        ends: Ends,
        mut buffer: *const u8,
        len: usize,
        dst: *mut u8,
        to: &[isize],
    ) {
        let (run, x_step, pitch) = (self.run, self.x.axes[0].dst, len * self.run);
        let dense = x_step == run as isize;
        for rows in to.chunk_by(|a, b| dense && b - a == pitch as isize) {
            // SAFETY: the caller's promise; these rows are adjacent on both sides.
            unsafe {
                let dst = dst.offset(rows[0]);
                if dense {
                    store::bytes::<false>(buffer, dst, rows.len() * pitch, ends.stream);
                } else {
                    store::steps(buffer, dst, run, Axis { len, src: run as isize, dst: x_step });
                }
                buffer = buffer.add(rows.len() * pitch);
            }
        }
    }
}

impl Loop for Tiles {
    fn units(&self) -> usize {
        self.patches() * self.outer.rows()
    }

    unsafe fn run(&self, ends: Ends, units: Range<usize>) {
        for (src, dst, patches) in segments(&self.outer, self.patches(), units) {
            for index in patches {
                // SAFETY: the caller's promise; these offsets are the first run of a plane.
                unsafe { self.patch(ends, ends.src.offset(src), ends.dst.offset(dst), index) }
            }
        }
    }
}

/// One side's offsets of some `runs` of a group, as many as fit in `room`.
fn table<'a>(
    room: &'a mut [MaybeUninit<isize>],
    group: &Walk,
    runs: Range<usize>,
    side: impl Fn(isize, isize) -> isize,
) -> &'a [isize] {
    let slots = room.iter_mut().take(runs.len());
    let len = match group.axes[..] {
        [axis] => slots
            .zip(runs)
            .map(|(slot, i)| slot.write(i as isize * side(axis.src, axis.dst)))
            .count(),
        _ => slots
            .zip(group.offsets_from(runs.start))
            .map(|(slot, at)| slot.write(side(at.0, at.1)))
            .count(),
    };
    // SAFETY: that many were just written.
    unsafe { std::slice::from_raw_parts(room.as_ptr().cast(), len) }
}

/// Asks for the row that is read some rows after row `x`, in this tile or in the next along `y`.
#[inline(always)]
fn prefetch(src: *const u8, from: &[isize], x: usize, ahead: usize, bytes: usize) {
    if ahead == 0 {
        return;
    }
    let (at, skip) = match from.get(x + ahead) {
        Some(&at) => (at, 0),
        None => (from[(x + ahead) % from.len()], bytes),
    };
    for line in (skip..=skip + bytes).step_by(CACHE_LINE) {
        store::prefetch(src.wrapping_offset(at).wrapping_add(line));
    }
}

/// `Tiles::transpose` in blocks of `N` by `N` runs, where a vector `V` holds `N`.
///
/// # Safety
/// As there. The runs of a row are adjacent, and both sides of the tile are at least `N`.
#[inline(always)]
unsafe fn vectors<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    src: *const u8,
    from: &[isize],
    len: usize,
    ahead: usize,
    buffer: *mut u8,
) {
    let run = size_of::<V::Element>();
    let pitch = from.len() * run;
    // A last block that would be partial overlaps the one before.
    let starts = |len: usize| (0..len.div_ceil(N)).map(move |i| (i * N).min(len - N));
    for x in starts(from.len()) {
        let mut sources = [0; N];
        sources.copy_from_slice(&from[x..x + N]);
        (x..x + N).for_each(|x| prefetch(src, from, x, ahead, len * run));
        for y in starts(len) {
            // SAFETY: the block is within the tile, and any bytes are an array of integers.
            let load = |i: usize| unsafe {
                src.offset(sources[i]).add(y * run).cast::<V::Array>().read_unaligned()
            };
            let mut rows = [V::load_array(simd, load(0)); N];
            for (i, row) in rows.iter_mut().enumerate().skip(1) {
                *row = V::load_array(simd, load(i));
            }
            // Each round of interleaving rotates the bits of an element's position by one.
            for _ in 0..N.ilog2() {
                let old = rows;
                for i in 0..N / 2 {
                    (rows[2 * i], rows[2 * i + 1]) = old[i].interleave(old[i + N / 2]);
                }
            }
            for (i, row) in rows.into_iter().enumerate() {
                // SAFETY: as above.
                unsafe {
                    buffer
                        .add((y + i) * pitch + x * run)
                        .cast::<V::Array>()
                        .write_unaligned(row.to_array())
                }
            }
        }
    }
}
