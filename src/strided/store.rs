//! The innermost moves: short runs, and long ones that may bypass the cache.

use super::CACHE_LINE;
use super::tuning::RUNS_AHEAD;
use crate::layout::Axis;
use std::ptr::copy_nonoverlapping;

/// Where the runs of a loop lie.
pub(super) trait Pattern: Copy {
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8));
}

impl Pattern for Axis {
    #[inline(always)]
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        for i in 0..self.len as isize {
            copy(src.wrapping_offset(i * self.src), dst.wrapping_offset(i * self.dst));
        }
    }
}

/// The offsets of `cell`, at each step of `line`.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub cell: &'a [(isize, isize)],
    pub line: Axis,
}

impl Pattern for Cells<'_> {
    #[inline(always)]
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        self.line.each(src, dst, |src, dst| {
            for &(from, to) in self.cell {
                copy(src.wrapping_offset(from), dst.wrapping_offset(to));
            }
        });
    }
}

/// The steps of `line`, with the source of a later run prefetched at each.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    pub line: Axis,
    pub run: usize,
}

impl Pattern for Ahead {
    #[inline(always)]
    fn each(self, src: *const u8, dst: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        let ahead = self.line.src.wrapping_mul(RUNS_AHEAD.div_ceil(self.run) as isize);
        self.line.each(src, dst, |src, dst| {
            for line in 0..self.run / CACHE_LINE + 1 {
                prefetch(src.wrapping_offset(ahead).wrapping_add(line * CACHE_LINE));
            }
            copy(src, dst);
        });
    }
}

/// [`runs`] along an axis, with faster ways to fill and to reverse.
///
/// # Safety
/// As there.
#[inline]
pub(super) unsafe fn steps(src: *const u8, dst: *mut u8, run: usize, axis: Axis) {
    let dense = axis.dst == run as isize && axis.len > 0;
    // SAFETY: the caller's promise; each arm suits its run and its step.
    unsafe {
        match (dense, run, axis.src) {
            (true, 1, 0) => fill::<u8>(src, dst, axis.len),
            (true, 2, 0) => fill::<u16>(src, dst, axis.len),
            (true, 4, 0) => fill::<u32>(src, dst, axis.len),
            (true, 8, 0) => fill::<u64>(src, dst, axis.len),
            (true, 1, -1) => reverse::<u8>(src, dst, axis.len),
            (true, 2, -2) => reverse::<u16>(src, dst, axis.len),
            (true, 4, -4) => reverse::<u32>(src, dst, axis.len),
            (true, 8, -8) => reverse::<u64>(src, dst, axis.len),
            _ => runs(src, dst, run, axis),
        }
    }
}

/// # Safety
/// One `W` is readable from `src`, and `len` are writable from `dst`.
unsafe fn fill<W: Copy>(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let value = src.cast::<W>().read_unaligned();
        (0..len).for_each(|i| dst.cast::<W>().add(i).write_unaligned(value));
    }
}

/// # Safety
/// `len` of `W` are readable from `src` downwards, and writable from `dst`.
unsafe fn reverse<W: Copy>(src: *const u8, dst: *mut u8, len: usize) {
    let (src, dst) = (src.cast::<W>(), dst.cast::<W>());
    // SAFETY: the caller's promise.
    (0..len).for_each(|i| unsafe { dst.add(i).write_unaligned(src.sub(i).read_unaligned()) });
}

/// Copies `run` bytes at each place of a pattern.
///
/// # Safety
/// Those bytes are readable from `src` and writable from `dst`, and the two are disjoint.
#[inline]
pub(super) unsafe fn runs(src: *const u8, dst: *mut u8, run: usize, pattern: impl Pattern) {
    // Moves `$size` bytes at each of some positions in the run.
    macro_rules! moves {
        ($size:expr, $positions:expr) => {
            pattern.each(src, dst, |src, dst| {
                for at in $positions {
                    // SAFETY: the caller's promise; the move is within the run.
                    unsafe { copy_nonoverlapping(src.add(at), dst.add(at), $size) }
                }
            })
        };
    }
    match run {
        1 => moves!(1, [0]),
        2 => moves!(2, [0]),
        3 => moves!(3, [0]),
        4 => moves!(4, [0]),
        5..8 => moves!(4, [0, run - 4]),
        8 => moves!(8, [0]),
        9..16 => moves!(8, [0, run - 8]),
        16 => moves!(16, [0]),
        17..=32 => moves!(16, [0, run - 16]),
        33..=64 => moves!(32, [0, run - 32]),
        // The C library stores these out of order, which defeats some prefetchers.
        65..=256 => moves!(16, (0..run.div_ceil(16)).map(|i| (i * 16).min(run - 16))),
        _ => moves!(run, [0]),
    }
}

/// Copies `len` bytes. If `stream`, whole cache lines bypass the cache, and if also `AHEAD`, their
/// source is prefetched.
///
/// # Safety
/// As for [`copy_nonoverlapping`]. If `stream`, this thread calls [`finish`] before anything else
/// touches the destination.
#[inline]
pub(super) unsafe fn bytes<const AHEAD: bool>(
    src: *const u8,
    dst: *mut u8,
    len: usize,
    stream: bool,
) {
    let head = dst.addr().wrapping_neg() % CACHE_LINE;
    let lines = len.saturating_sub(head) / CACHE_LINE;
    let tail = head + lines * CACHE_LINE;
    // SAFETY: the caller's promise. The three parts make up the range, and the lines are aligned.
    unsafe {
        if !stream || lines == 0 {
            return copy_nonoverlapping(src, dst, len);
        }
        if head > 0 {
            copy_nonoverlapping(src, dst, head);
        }
        arch::stream::<AHEAD>(src.add(head), dst.add(head), lines);
        if tail < len {
            copy_nonoverlapping(src.add(tail), dst.add(tail), len - tail);
        }
    }
}

/// Asks early for the lines that [`bytes`] would wait for: those that it does not stream.
#[inline(always)]
pub(super) fn expect(dst: *mut u8, len: usize, stream: bool) {
    let end = dst.wrapping_add(len);
    if !stream {
        (0..len).step_by(CACHE_LINE).for_each(|at| prefetch(dst.wrapping_add(at)));
    } else if !dst.addr().is_multiple_of(CACHE_LINE) {
        prefetch(dst);
    }
    if !end.addr().is_multiple_of(CACHE_LINE) {
        prefetch(end);
    }
}

/// Hints that this core is done with `len` bytes, which should move to the shared cache.
pub(super) fn demote(start: *const u8, len: usize) {
    (0..len).step_by(CACHE_LINE).for_each(|at| arch::demote(start.wrapping_add(at)));
}

/// Orders this thread's streamed stores before whatever it does next.
pub(super) fn finish(stream: bool) {
    if stream {
        arch::fence();
    }
}

pub(super) use arch::{can_demote, prefetch};

#[cfg(target_arch = "x86_64")]
mod arch {
    use super::CACHE_LINE;
    use crate::strided::tuning::STREAM_AHEAD;
    use std::arch::x86_64::*;

    macro_rules! streamer {
        ($name:ident, $feature:literal, $vector:ty, $store:ident) => {
            /// # Safety
            /// As for [`stream`], and the processor has the feature.
            #[target_feature(enable = $feature)]
            unsafe fn $name<const AHEAD: bool>(src: *const u8, dst: *mut u8, lines: usize) {
                const WIDTH: usize = size_of::<$vector>();
                let (src, dst) = (src.cast::<$vector>(), dst.cast::<$vector>());
                let len = lines * (CACHE_LINE / WIDTH);
                for i in 0..len {
                    // SAFETY: the caller's promise, and the prefetch stays within the run.
                    unsafe {
                        if AHEAD && i + STREAM_AHEAD / WIDTH < len {
                            _mm_prefetch::<_MM_HINT_T0>(src.add(i + STREAM_AHEAD / WIDTH).cast());
                        }
                        $store(dst.add(i), src.add(i).read_unaligned());
                    }
                }
            }
        };
    }
    streamer!(stream_sse2, "sse2", __m128i, _mm_stream_si128);
    streamer!(stream_avx, "avx", __m256i, _mm256_stream_si256);
    streamer!(stream_avx512, "avx512f", __m512i, _mm512_stream_si512);

    /// # Safety
    /// As for [`bytes`](super::bytes), with `dst` aligned to a cache line.
    pub unsafe fn stream<const AHEAD: bool>(src: *const u8, dst: *mut u8, lines: usize) {
        // SAFETY: the caller's promise, and each feature is detected or part of x86-64.
        unsafe {
            if is_x86_feature_detected!("avx512f") {
                stream_avx512::<AHEAD>(src, dst, lines);
            } else if is_x86_feature_detected!("avx") {
                stream_avx::<AHEAD>(src, dst, lines);
            } else {
                stream_sse2::<AHEAD>(src, dst, lines);
            }
        }
    }

    pub fn fence() {
        // SAFETY: SSE is part of x86-64.
        unsafe { _mm_sfence() }
    }

    pub fn can_demote() -> bool {
        // Not a `Once`, which a fork could leave locked. Asking is slow in a virtual machine.
        thread_local!(static CLDEMOTE: bool = ask());
        #[allow(unused_unsafe)] // Older compilers need it.
        fn ask() -> bool {
            // SAFETY: `cpuid` is part of x86-64.
            unsafe { __cpuid(0).eax >= 7 && __cpuid_count(7, 0).ecx >> 25 & 1 == 1 }
        }
        CLDEMOTE.with(|has| *has)
    }

    #[inline(always)]
    pub fn demote(address: *const u8) {
        // SAFETY: the hint never faults, and processors without it decode it as a no-op.
        unsafe {
            std::arch::asm!("cldemote [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
        }
    }

    /// Hints that a line will be read soon. Any address will do.
    #[inline(always)]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod arch {
    /// # Safety
    /// As for [`bytes`](super::bytes).
    pub unsafe fn stream<const AHEAD: bool>(src: *const u8, dst: *mut u8, lines: usize) {
        // SAFETY: the caller's promise.
        unsafe { src.copy_to_nonoverlapping(dst, lines * super::CACHE_LINE) }
    }

    pub fn fence() {}

    pub fn can_demote() -> bool {
        false
    }

    pub fn demote(_: *const u8) {}

    pub fn prefetch(_: *const u8) {}
}
