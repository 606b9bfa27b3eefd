//! Layouts derived from other layouts.

use super::{Layout, PerAxis};
use crate::{Error, Result};
use std::ops::{Bound, Range, RangeBounds};

impl Layout {
    /// Reorders the axes: axis `i` of the result is axis `axes[i]` of this layout.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape.len();
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            return Err(Error::BadPermutation { axes: axes.to_vec(), rank });
        }
        let shape: PerAxis<_> = axes.iter().map(|&axis| self.shape[axis]).collect();
        let strides: PerAxis<_> = axes.iter().map(|&axis| self.strides[axis]).collect();
        Self::new(&shape, &strides, self.offset)
    }

    /// Keeps `range` of one axis.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = resolve_range(range, self.axis_len(axis)?)?;
        self.along(axis, range.start, range.len(), 1)
    }

    /// Keeps every `step`th index of one axis, from the first.
    pub fn step_by(&self, axis: usize, step: usize) -> Result<Self> {
        if step == 0 {
            return Err(Error::ZeroStep);
        }
        let len = self.axis_len(axis)?.div_ceil(step);
        self.along(axis, 0, len, if len > 1 { step as isize } else { 1 })
    }

    /// Keeps one index of an axis, and drops the axis.
    pub fn select(&self, axis: usize, index: usize) -> Result<Self> {
        let mut layout = self.slice(axis, index..=index)?;
        layout.shape.remove(axis);
        layout.strides.remove(axis);
        Ok(layout)
    }

    /// Reverses one axis.
    pub fn flip(&self, axis: usize) -> Result<Self> {
        let len = self.axis_len(axis)?;
        self.along(axis, len.saturating_sub(1), len, -1)
    }

    /// The same positions in bytes, for elements of `size` bytes. Those become a last axis, so that
    /// a view of `u8` can stand for elements whose size is known only at run time.
    pub fn in_bytes(&self, size: usize) -> Result<Self> {
        let overflow = || Error::Overflow(format!("{self:?} with elements of {size} bytes"));
        let scale =
            |step: isize| isize::try_from(size).ok().and_then(|size| step.checked_mul(size));
        // A stride that is never taken may be anything.
        let strides = self
            .shape
            .iter()
            .zip(&self.strides)
            .map(|(&len, &stride)| scale(if len > 1 && !self.is_empty() { stride } else { 0 }));
        let strides: Option<PerAxis<_>> = strides.chain([Some(1)]).collect();
        let shape: PerAxis<_> = self.shape.iter().copied().chain([size]).collect();
        let offset = if self.is_empty() { Some(0) } else { self.offset.checked_mul(size) };
        Self::new(&shape, &strides.ok_or_else(overflow)?, offset.ok_or_else(overflow)?)
    }

    /// Repeats elements to fill `shape`, by NumPy's rule: axes are matched from the last, and one
    /// that is missing or of length 1 gets a stride of 0.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mismatch = || Error::ShapeMismatch { src: self.shape.to_vec(), dst: shape.to_vec() };
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(mismatch)?;
        let mut strides = PerAxis::from_elem(0, shape.len());
        for (axis, &len) in self.shape.iter().enumerate() {
            if len == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if len != 1 {
                return Err(mismatch());
            }
        }
        Self::new(shape, &strides, self.offset)
    }

    fn axis_len(&self, axis: usize) -> Result<usize> {
        let rank = self.shape.len();
        self.shape.get(axis).copied().ok_or(Error::NoSuchAxis { axis, rank })
    }

    /// Keeps `len` indices of `axis`, `step` apart from `start`. They all exist.
    fn along(&self, axis: usize, start: usize, len: usize, step: isize) -> Result<Self> {
        let (mut shape, mut strides) = (self.shape.clone(), self.strides.clone());
        shape[axis] = len;
        if shape.contains(&0) {
            return Self::new(&shape, &strides, self.offset);
        }
        let overflow = || Error::Overflow(format!("axis {axis} of {self:?}, from index {start},"));
        let offset = self.offset.checked_add_signed(start as isize * strides[axis]);
        if len > 1 {
            strides[axis] = strides[axis].checked_mul(step).ok_or_else(overflow)?;
        }
        Self::new(&shape, &strides, offset.ok_or_else(overflow)?)
    }
}

/// Any range as a half-open one within `0..len`.
pub(crate) fn resolve_range(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(Error::BadRange { start, end, len })
    }
}
