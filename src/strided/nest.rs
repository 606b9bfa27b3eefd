//! Plain nested loops, which need no preparing.

use super::store::{self, Pattern};
use super::tuning::SMALL_CELL;
use crate::layout::Axis;

/// The inner axis, at each step of the outer.
impl<P: Pattern> Pattern for (P, Axis) {
    #[inline(always)]
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        self.1.each(src, dst, |src, dst| self.0.each(src, dst, &copy));
    }
}

/// Copies `run` bytes at each combination of steps along `axes`, innermost first.
///
/// # Safety
/// As for [`store::runs`].
pub(super) unsafe fn copy(src: *const u8, dst: *mut u8, run: usize, axes: &[Axis]) {
    // A short loop costs more to start than to run, so the longer goes inside.
    let plane = |x: Axis, y: Axis| {
        if x.len < y.len && x.len * run <= SMALL_CELL.1 / 2 { (y, x) } else { (x, y) }
    };
    // SAFETY: the caller's promise; each arm visits those places.
    unsafe {
        match *axes {
            [] => src.copy_to_nonoverlapping(dst, run),
            [x] => store::steps(src, dst, run, x),
            [x, y] => store::runs(src, dst, run, (plane(x, y), Axis::ONCE)),
            [x, y, z] => store::runs(src, dst, run, (plane(x, y), z)),
            [ref inner @ .., outer] => outer.each(src, dst, |src, dst| copy(src, dst, run, inner)),
        }
    }
}
