//! Fresh memory, whose page faults cost more than copying into it.

use super::Copier;
use std::ops::Range;

pub(super) const PAGE: usize = 4 << 10;
pub(super) const HUGE: usize = 2 << 20;

/// Asks for huge pages wherever they fit in an allocation of ours. It changes no contents.
pub(crate) fn advise_huge(start: *mut u8, len: usize) {
    let skip = start.addr().wrapping_neg() % HUGE;
    let len = len.saturating_sub(skip) / HUGE * HUGE;
    #[cfg(target_os = "linux")]
    if len > 0 {
        // SAFETY: this advice only affects speed, whatever the range.
        unsafe { libc::madvise(start.wrapping_add(skip).cast(), len, libc::MADV_HUGEPAGE) };
    }
    let _ = len;
}

impl Copier {
    /// Faults memory in on all threads. Each huge page goes to one of them: two that fault on the
    /// same page would both clear it.
    ///
    /// # Safety
    /// `len` bytes are writable from `start`, their contents do not matter, and nothing else
    /// touches them.
    pub unsafe fn fault_in(&self, start: *mut u8, len: usize) {
        if len < 2 * HUGE {
            return;
        }
        advise_huge(start, len);
        let (first, end) = (start.expose_provenance(), start.addr() + len);
        let base = first - first % HUGE;
        let touch = |part: Range<usize>| {
            for address in (first.max(base + part.start)..base + part.end).step_by(PAGE) {
                // SAFETY: the caller's promise; the address is within the range, and only ours.
                unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(0) }
            }
        };
        self.crew.share(end - base, HUGE, true, &touch);
    }
}
