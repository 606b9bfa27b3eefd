//! Plain nested loops, which need no preparing.

use super::clashes;
use super::store::{self, Pattern};
use super::tuning::{FEW_RUNS, LONG_LOOP, SCALAR_RUNS, SMALL_CELL};
use crate::layout::{Axis, Walk};

/// The inner axis, at each step of the outer.
impl<P: Pattern> Pattern for (P, Axis) {
    #[inline(always)]
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        self.1.each(src, dst, |src, dst| self.0.each(src, dst, &copy));
    }
}

/// Whether an axis repeats a small element over a word or more.
#[inline]
pub(super) fn repeats(run: usize, axis: Axis) -> bool {
    axis.src == 0 && axis.dst == run as isize && matches!(run, 1 | 2 | 4 | 8) && run * axis.len >= 8
}

/// Two axes, the inner first. A short loop costs more to start than to run, so the longer goes inside.
#[inline]
fn plane(run: usize, x: Axis, y: Axis) -> (Axis, Axis) {
    if x.len < y.len && x.len * run <= SMALL_CELL.1 / 2 { (y, x) } else { (x, y) }
}

/// Whether these loops beat those that need preparing, for a walk that stays in cache.
#[inline]
pub(super) fn suits(walk: &Walk) -> bool {
    let (run, rows) = (walk.run, walk.rows());
    if rows <= FEW_RUNS || repeats(run, walk.axes[0]) {
        return true;
    }
    let inner = plane(run, walk.axes[0], *walk.axes.get(1).unwrap_or(&Axis::ONCE)).0;
    inner.len >= LONG_LOOP && !clashes(inner) && rows < SCALAR_RUNS * run
}

/// Writes the element at each place of a pattern `len` times, in stores of 8 to 32 bytes.
///
/// # Safety
/// As for [`store::runs`], and the row [`repeats`].
unsafe fn splat(src: *const u8, dst: *mut u8, run: usize, len: usize, pattern: impl Pattern) {
    let row = run * len;
    macro_rules! stores {
        ($element:ty, $size:literal) => {
            // SAFETY: the caller's promise. The last store ends with the row.
            pattern.each(src, dst, |src, dst| unsafe {
                let value =
                    [src.cast::<$element>().read_unaligned(); $size / size_of::<$element>()];
                let store = |at: usize| dst.add(at).cast::<[$element; _]>().write_unaligned(value);
                let mut at = 0;
                while at + $size < row {
                    store(at);
                    at += $size;
                }
                store(row - $size);
            })
        };
        ($element:ty) => {
            match row {
                ..16 => stores!($element, 8),
                16..32 => stores!($element, 16),
                _ => stores!($element, 32),
            }
        };
    }
    match run {
        1 => stores!(u8),
        2 => stores!(u16),
        4 => stores!(u32),
        _ => stores!(u64),
    }
}

/// Copies `run` bytes at each combination of steps along `axes`, innermost first.
///
/// # Safety
/// As for [`store::runs`].
pub(super) unsafe fn copy(src: *const u8, dst: *mut u8, run: usize, axes: &[Axis]) {
    // SAFETY: the caller's promise; each arm visits those places.
    unsafe {
        match *axes {
            [] => src.copy_to_nonoverlapping(dst, run),
            [x] => store::steps(src, dst, run, x),
            [x, y] if repeats(run, x) => splat(src, dst, run, x.len, (y, Axis::ONCE)),
            [x, y, z] if repeats(run, x) => splat(src, dst, run, x.len, (y, z)),
            [x, y] => store::runs(src, dst, run, (plane(run, x, y), Axis::ONCE)),
            [x, y, z] => store::runs(src, dst, run, (plane(run, x, y), z)),
            [ref inner @ .., outer] => outer.each(src, dst, |src, dst| copy(src, dst, run, inner)),
        }
    }
}
