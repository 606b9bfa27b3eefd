//! A copy as nested loops over bytes, with no trace of element types or of the original axes.

use super::{Layout, PerAxis};
use crate::{Error, Result};
use std::ops::Range;

/// One loop of a walk: its count, and the bytes that each side moves per step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    pub src: isize,
    pub dst: isize,
}

pub(crate) type Axes = PerAxis<Axis>;

/// Copies `run` bytes at each combination of steps along `axes`, from offsets `src` and `dst`.
///
/// Once reduced, its axes are at least 2 long and ordered by `dst`, which is positive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Walk {
    pub run: usize,
    /// Innermost first.
    pub axes: Axes,
    pub src: isize,
    pub dst: isize,
}

impl Axis {
    /// A loop that runs once.
    pub const ONCE: Self = Self { len: 1, src: 0, dst: 0 };

    /// The bytes of a run, as a loop.
    #[inline]
    pub fn bytes(len: usize) -> Self {
        Self { len, src: 1, dst: 1 }
    }

    /// The source's step, or else the destination's.
    #[inline]
    pub fn step(&self, source: bool) -> isize {
        if source { self.src } else { self.dst }
    }

    /// The same steps, taken from the other end. Moves the starting offsets there.
    pub fn reverse(&mut self, src: &mut isize, dst: &mut isize) {
        *src += self.src * (self.len as isize - 1);
        *dst += self.dst * (self.len as isize - 1);
        (self.src, self.dst) = (-self.src, -self.dst);
    }

    /// Whether `outer` steps exactly over the whole of this axis, on both sides.
    fn continues_in(&self, outer: &Self) -> bool {
        let len = self.len as isize;
        self.src.checked_mul(len) == Some(outer.src) && self.dst.checked_mul(len) == Some(outer.dst)
    }
}

impl Walk {
    #[inline]
    pub fn dense(run: usize) -> Self {
        Self { run, axes: Axes::new(), src: 0, dst: 0 }
    }

    /// Pairs two layouts that are within bounds. Their shapes must be equal, except that a single
    /// axis stands for any shape of its length. An empty copy has a `run` of 0.
    pub fn between(src: &Layout, dst: &Layout, element: usize) -> Result<Self> {
        let mut walk = Self::dense(0);
        walk.pair(src, dst, element).map(|()| walk)
    }

    /// The same into an empty walk, since moving one takes longer than a small copy.
    #[inline]
    pub fn pair(&mut self, src: &Layout, dst: &Layout, element: usize) -> Result<()> {
        let shape = match (src.shape(), dst.shape()) {
            ([_], shape) | (shape, [_]) if src.len == dst.len => shape,
            ([_], _) | (_, [_]) => {
                return Err(Error::LengthMismatch { src: src.len, dst: dst.len });
            }
            (from, to) if from == to => from,
            (from, to) => {
                return Err(Error::ShapeMismatch { src: from.to_vec(), dst: to.to_vec() });
            }
        };
        if src.is_empty() {
            return Ok(());
        }
        let size = element as isize;
        (self.src, self.dst) = (src.offset as isize * size, dst.offset as isize * size);
        self.run = element;
        // A single axis steps through `shape` in row-major order.
        let mut inner = 1;
        // The stride of an axis of length 1 means nothing, and may overflow.
        for (i, &len) in shape.iter().enumerate().rev().filter(|&(_, &len)| len > 1) {
            let step = |layout: &Layout| match *layout.strides() {
                [step] => step * inner * size,
                ref strides => strides[i] * size,
            };
            self.push(Axis { len, src: step(src), dst: step(dst) });
            inner *= len as isize;
        }
        // A row-major destination, the usual one, has its axes in order already.
        let upwards = self.axes.first().is_none_or(|axis| axis.dst > 0);
        if !upwards || !self.axes.is_sorted_by_key(|axis| axis.dst) {
            self.simplify();
        }
        Ok(())
    }

    /// The same copy in the fewest loops, writing upwards.
    pub fn reduce(mut self) -> Self {
        self.simplify();
        self
    }

    fn simplify(&mut self) {
        for axis in self.axes.iter_mut().filter(|axis| axis.dst < 0) {
            axis.reverse(&mut self.src, &mut self.dst);
        }
        self.axes.sort_unstable_by_key(|axis| axis.dst);
        for axis in std::mem::take(&mut self.axes) {
            self.push(axis);
        }
    }

    /// Adds an outer loop, merged into the run or the last axis if it continues that.
    #[inline]
    fn push(&mut self, axis: Axis) {
        let bytes = Axis::bytes(self.run);
        match self.axes.last_mut() {
            _ if axis.len == 1 => {}
            None if bytes.continues_in(&axis) => self.run *= axis.len,
            Some(inner) if inner.continues_in(&axis) => inner.len *= axis.len,
            _ => self.axes.push(axis),
        }
    }

    /// The number of runs.
    pub fn rows(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub fn bytes(&self) -> usize {
        self.run * self.rows()
    }

    /// From the lowest byte of the source, or else of the destination, to past its highest.
    pub fn reach(&self, source: bool) -> Range<isize> {
        let (start, around) =
            (if source { self.src } else { self.dst }, reach(self.run, &self.axes, source));
        start + around.start..start + around.end
    }

    /// The largest power of two, up to 16, that divides the run and every step.
    pub fn word(&self) -> usize {
        let steps = self.axes.iter().fold(0, |all, axis| all | axis.src | axis.dst);
        1 << (self.run | steps as usize | 16).trailing_zeros()
    }

    /// The source and destination offsets of each run, in order.
    pub fn offsets(&self) -> impl Iterator<Item = (isize, isize)> {
        self.offsets_from(0)
    }

    /// The same, without the runs before `first`.
    #[inline]
    pub fn offsets_from(&self, first: usize) -> impl Iterator<Item = (isize, isize)> {
        let mut index = PerAxis::from_elem(0usize, self.axes.len());
        let (mut next, mut rest) = ((self.src, self.dst), first);
        for (i, axis) in index.iter_mut().zip(&self.axes).take_while(|_| first > 0) {
            (*i, rest) = (rest % axis.len, rest / axis.len);
            next = (next.0 + *i as isize * axis.src, next.1 + *i as isize * axis.dst);
        }
        (first..self.rows()).map(move |_| {
            let current = next;
            for (i, axis) in index.iter_mut().zip(&self.axes) {
                let wraps = *i + 1 == axis.len;
                let steps = if wraps { -(*i as isize) } else { 1 };
                *i = i.wrapping_add_signed(steps);
                next = (next.0 + steps * axis.src, next.1 + steps * axis.dst);
                if !wraps {
                    break;
                }
            }
            current
        })
    }
}

/// [`Walk::reach`] for a walk that starts at 0.
#[inline]
pub(crate) fn reach(run: usize, axes: &[Axis], source: bool) -> Range<isize> {
    let spans = axes.iter().map(|axis| axis.step(source) * (axis.len as isize - 1));
    spans.fold(0..run as isize, |all, span| all.start + span.min(0)..all.end + span.max(0))
}
