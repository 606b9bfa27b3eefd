//! Strided copies in host memory, for the CPU device and for staging alike.
#![allow(unsafe_code)]

use crate::layout::{Axis, Walk};

/// The side of a block of a transposition, in runs.
const BLOCK: usize = 32;

/// Copies a reduced walk.
///
/// # Safety
/// Every run is readable from `src` and writable from `dst`, the two sides are disjoint, and
/// nothing else writes either.
pub(crate) unsafe fn copy(src: *const u8, dst: *mut u8, walk: &Walk) {
    // The two innermost loops: one writes nearest, and the other reads nearest of the rest.
    let mut outer = walk.clone();
    let mut take = |i: Option<usize>| i.map_or(Axis::ONCE, |i| outer.axes.remove(i));
    let y = take((1..walk.axes.len()).min_by_key(|&i| walk.axes[i].src.unsigned_abs()));
    let x = take(walk.axes.first().map(|_| 0));
    let plane = match walk.run {
        1 => plane::<1>,
        2 => plane::<2>,
        3 => plane::<3>,
        4 => plane::<4>,
        8 => plane::<8>,
        16 => plane::<16>,
        _ => plane::<0>,
    };
    for (from, to) in outer.offsets() {
        // SAFETY: these are the walk's runs.
        unsafe { plane(src.offset(from), dst.offset(to), walk.run, x, y) }
    }
}

/// Copies the runs of two axes. `RUN` is `run`, or 0 if that has no loop of its own.
///
/// # Safety
/// As for [`copy`].
unsafe fn plane<const RUN: usize>(src: *const u8, dst: *mut u8, run: usize, x: Axis, y: Axis) {
    let run = if RUN == 0 { run } else { RUN };
    let transposed = y.len > 1 && y.src.abs() < x.src.abs();
    let width = if transposed { BLOCK } else { x.len };
    for top in (0..y.len).step_by(BLOCK) {
        for left in (0..x.len).step_by(width) {
            for j in top as isize..y.len.min(top + BLOCK) as isize {
                for i in left as isize..x.len.min(left + width) as isize {
                    // SAFETY: `i` and `j` are within their axes.
                    unsafe {
                        let from = src.offset(j * y.src + i * x.src);
                        from.copy_to_nonoverlapping(dst.offset(j * y.dst + i * x.dst), run);
                    }
                }
            }
        }
    }
}
