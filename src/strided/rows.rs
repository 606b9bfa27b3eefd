//! Long runs, one after another. A unit is a byte.

use super::{Ends, Loop, segments, store};
use crate::layout::Walk;
use std::ops::Range;

pub(super) struct Rows<'a>(pub &'a Walk);

impl Loop for Rows<'_> {
    fn units(&self) -> usize {
        self.0.bytes()
    }

    unsafe fn run(&self, ends: Ends, units: Range<usize>) {
        for (src, dst, part) in segments(self.0, self.0.run, units) {
            // SAFETY: this is part of a run, and the caller finishes streamed stores.
            unsafe {
                let (src, dst) = (ends.src.offset(src), ends.dst.offset(dst));
                store::bytes(src.add(part.start), dst.add(part.start), part.len(), ends.stream);
            }
        }
    }
}
