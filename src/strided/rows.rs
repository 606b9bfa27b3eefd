//! Long runs, one after another. A unit is a byte.

use super::{Ends, Loop, segments, store};
use crate::layout::Walk;
use std::ops::Range;

pub(super) struct Rows<'a> {
    pub walk: &'a Walk,
    /// The source is prefetched, which a thread needs to fill staging as fast as the driver does.
    pub ahead: bool,
}

impl Loop for Rows<'_> {
    fn units(&self) -> usize {
        self.walk.bytes()
    }

    unsafe fn run(&self, ends: Ends, units: Range<usize>) {
        let copy = if self.ahead { store::bytes::<true> } else { store::bytes::<false> };
        for (src, dst, part) in segments(self.walk, self.walk.run, units) {
            // SAFETY: this is part of a run, and the caller finishes streamed stores.
            unsafe {
                let (src, dst) = (ends.src.offset(src), ends.dst.offset(dst));
                copy(src.add(part.start), dst.add(part.start), part.len(), ends.stream);
            }
        }
    }
}
