//! Lines whose cells are small, as byte shuffles.
//!
//! After a few steps, a period, the destination is a whole number of vectors again. Each of them
//! is put together from a few loads. One program thus covers interleaving and its reverse,
//! reversal, subsampling, and dropping or reordering channels.

use super::nest::repeats;
use super::store::prefetch;
use crate::layout::{Axis, Walk};
use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x16};

pub(super) const VECTOR: usize = 16;
/// Beyond this many loads for a vector, scalar moves are as fast.
const MAX_LOADS: usize = 8;
/// Working a period out costs as much as moving this many without vectors.
const MIN_PERIODS: usize = 512;
const MAX_PERIOD_BYTES: usize = 1024;
/// From this many vectors in a period, a processor no longer foresees their stores.
const SCATTERED: usize = 5;
/// A pick that gives 0.
const NOTHING: u8 = 0x80;

pub(super) struct Shuffle {
    /// The first period of the line.
    period: Axis,
    vectors: Vec<Vector>,
}

/// One vector of a period's destination.
struct Vector {
    dst: isize,
    /// Where to load, and which of those bytes go where.
    loads: Vec<(isize, [u8; VECTOR])>,
    /// Its place in the next block is prefetched.
    expect: bool,
}

/// The steps of `line` in a period, if working it out pays for cells of `bytes` in a copy of `total`.
fn period(line: Axis, bytes: usize, total: usize) -> Option<usize> {
    let len = VECTOR >> line.dst.trailing_zeros().min(VECTOR.ilog2());
    (len * bytes <= (total / MIN_PERIODS).min(MAX_PERIOD_BYTES)).then_some(len)
}

/// Whether dense rows of `bytes` can be the cells of `line`, which spares starting each as a line.
pub(super) fn takes_rows(line: Axis, bytes: usize, total: usize) -> bool {
    line.dst == bytes as isize && period(line, bytes, total).is_some_and(|len| line.len >= 4 * len)
}

impl Shuffle {
    /// `None` if scalar moves are as good for a copy of `total` bytes. Each plane of `cell` is
    /// dense along `line`. A `buffered` destination is in cache.
    pub fn new(cell: &Walk, line: Axis, total: usize, buffered: bool) -> Option<Self> {
        let len = period(line, cell.bytes(), total)?;
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))
            // Plain loops are faster for longer runs, reversed words and long repeats.
            || cell.run >= VECTOR / 2
            || (cell.axes.is_empty() && (cell.run > 4 || (cell.run, line.src) == (4, -4)))
            || cell.axes.first().is_some_and(|&x| repeats(cell.run, x) && x.len * cell.run >= VECTOR)
            || (line.src.unsigned_abs() > MAX_LOADS * VECTOR && cell.bytes() < 2 * VECTOR)
            // The longer the run, the less a period saves of the cost of starting a line.
            || line.len < len * cell.run * cell.run
        {
            return None;
        }
        let mut period = cell.clone();
        period.axes.push(Axis { len, ..line });
        let run = 0..cell.run as isize;
        let bytes =
            period.offsets().flat_map(|(src, dst)| run.clone().map(move |i| (dst + i, src + i)));
        let mut bytes: Vec<_> = bytes.collect();
        bytes.sort_unstable();
        // Loads stay between the period's own first and last bytes.
        let sources = || bytes.iter().map(|&(_, src)| src);
        let last_load = sources().max()? + 1 - VECTOR as isize;
        if last_load < sources().min()? {
            return None;
        }
        let most =
            VECTOR.div_ceil(cell.run).min(if cell.run == 1 { MAX_LOADS } else { MAX_LOADS / 2 });
        let expect = !buffered && bytes.len() >= SCATTERED * VECTOR;
        let vectors = bytes.chunks(VECTOR).map(|bytes| Vector::new(bytes, last_load, most, expect));
        let period = Axis { len, ..line };
        Some(Self { period, vectors: vectors.collect::<Option<_>>()? })
    }

    /// Copies `len` steps, unless they are less than a period. Returns whether it did.
    /// The source of the next call, `next` bytes on, is prefetched.
    ///
    /// # Safety
    /// Those steps are writable from `dst`, and readable from `src`. The gaps between them are mapped.
    pub unsafe fn run(
        &self,
        level: Level,
        src: *const u8,
        dst: *mut u8,
        len: usize,
        next: isize,
    ) -> bool {
        if len < self.period.len {
            return false;
        }
        for vector in &self.vectors {
            // SAFETY: the caller's promise, and each arm has room for the vector's loads.
            dispatch!(level, simd => unsafe {
                match vector.loads.len() {
                    1 => vector.run::<_, 1>(simd, src, dst, self.period, len, next),
                    2 => vector.run::<_, 2>(simd, src, dst, self.period, len, next),
                    3 => vector.run::<_, 3>(simd, src, dst, self.period, len, next),
                    4 => vector.run::<_, 4>(simd, src, dst, self.period, len, next),
                    5 | 6 => vector.run::<_, 6>(simd, src, dst, self.period, len, next),
                    _ => vector.run::<_, MAX_LOADS>(simd, src, dst, self.period, len, next),
                }
            });
        }
        true
    }
}

impl Vector {
    /// Covers consecutive `(dst, src)` bytes with at most `most` loads, none above `last_load`.
    fn new(bytes: &[(isize, isize)], last_load: isize, most: usize, expect: bool) -> Option<Self> {
        let (mut loads, mut covered) = (Vec::new(), isize::MIN);
        while let Some(next) = bytes.iter().map(|&(_, src)| src).filter(|&src| src >= covered).min()
        {
            let at = next.min(last_load);
            covered = at + VECTOR as isize;
            let pick =
                |src| if (next..covered).contains(&src) { (src - at) as u8 } else { NOTHING };
            loads.push((at, std::array::from_fn(|i| pick(bytes[i].1))));
        }
        (loads.len() <= most).then_some(Self { dst: bytes[0].0, loads, expect })
    }

    /// # Safety
    /// As for [`Shuffle::run`], and `len` is at least a period.
    #[inline(always)]
    unsafe fn run<S: Simd, const LOADS: usize>(
        &self,
        simd: S,
        src: *const u8,
        dst: *mut u8,
        period: Axis,
        len: usize,
        next: isize,
    ) {
        // A spare load repeats the first, and picks nothing.
        let mut loads = [(self.loads[0].0, u8x16::splat(simd, NOTHING)); LOADS];
        for (load, &(at, picks)) in loads.iter_mut().zip(&self.loads) {
            *load = (at, u8x16::load_array(simd, picks));
        }
        // A last period that would be partial overlaps the one before.
        let whole = (0, len >> period.len.ilog2());
        let last = (len - period.len, usize::from(len & (period.len - 1) != 0));
        let (src_step, dst_step) =
            (period.src * period.len as isize, period.dst * period.len as isize);
        for (first, periods) in [whole, last] {
            let src = src.wrapping_offset(first as isize * period.src);
            let dst = dst.wrapping_offset(first as isize * period.dst + self.dst);
            for i in 0..periods as isize {
                // For the next block, whose first vector would otherwise wait for every line.
                prefetch(src.wrapping_offset(next + i * src_step + loads[0].0));
                if self.expect {
                    prefetch(dst.wrapping_offset((i + periods as isize) * dst_step));
                }
                let mut vector = u8x16::splat(simd, 0);
                for (at, picks) in loads {
                    // SAFETY: the load is between two bytes that this period reads.
                    let loaded = unsafe { load(simd, src.wrapping_offset(i * src_step + at)) };
                    vector |= u8x16::load_array(simd, loaded).swizzle_dyn_precise(picks);
                }
                // SAFETY: these are bytes that this period writes.
                unsafe { dst.offset(i * dst_step).cast::<[u8; VECTOR]>().write(vector.to_array()) }
            }
        }
    }
}

/// Loads a vector of which only some bytes are wanted. The others may be uninitialised, or another
/// thread's to write, which no load in Rust allows; here they merely come out as anything.
///
/// # Safety
/// All of them are mapped.
#[inline(always)]
#[allow(unused_variables)] // Not every architecture needs both.
unsafe fn load<S: Simd>(simd: S, src: *const u8) -> [u8; VECTOR] {
    macro_rules! load {
        ($vector:ty, $class:ident, $instruction:literal) => {{
            let vector: $vector;
            // SAFETY: the caller's promise, and any bits are bytes.
            unsafe {
                std::arch::asm!($instruction, out($class) vector, in(reg) src, options(pure, readonly, nostack, preserves_flags));
                std::mem::transmute::<$vector, [u8; VECTOR]>(vector)
            }
        }};
    }
    // The older encoding is slow among the newer.
    #[cfg(target_arch = "x86_64")]
    return match simd.level().as_avx2() {
        Some(_) => load!(std::arch::x86_64::__m128i, xmm_reg, "vmovdqu {}, [{}]"),
        None => load!(std::arch::x86_64::__m128i, xmm_reg, "movdqu {}, [{}]"),
    };
    #[cfg(target_arch = "aarch64")]
    return load!(std::arch::aarch64::uint8x16_t, vreg, "ldr {:q}, [{}]");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    unreachable!("no shuffle is made here")
}
