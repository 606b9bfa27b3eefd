//! Where the elements of a tensor lie, and how two layouts reduce to one walk.
#![forbid(unsafe_code)]

mod overlap;
mod transform;
mod walk;

pub(crate) use transform::resolve_range;
pub(crate) use walk::{Axes, Axis, Walk, reach};

use crate::{Error, Result};
use smallvec::SmallVec;
use std::fmt;
use std::ops::Range;

/// One value for each axis. Common ranks need no allocation.
type PerAxis<T> = SmallVec<[T; 6]>;

/// Shape, strides and offset, all in elements.
///
/// Element `[i, j, …]` lies at `offset + i * strides[0] + j * strides[1] + …`. Strides may be
/// negative or zero. Bounds are checked when memory is viewed through the layout.
///
/// ```
/// # use pitchline::Layout;
/// let rgba = Layout::pitched(&[1080, 1920, 4], 8192)?;
/// let planar_rgb = rgba.slice(2, ..3)?.permute(&[2, 0, 1])?;
/// assert_eq!(planar_rgb, Layout::new(&[3, 1080, 1920], &[1, 8192, 4], 0)?);
/// # Ok::<(), pitchline::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    offset: usize,
    len: usize,
    /// The lowest and highest positions reached, if `len > 0`.
    reach: (isize, isize),
}

impl Layout {
    /// The most axes a layout can have.
    pub const MAX_RANK: usize = 32;

    /// Any layout whose element count and positions fit in an `isize`.
    #[inline(always)] // With the makers of views, so that a layout is built where it stays.
    pub fn new(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        if shape.len() != strides.len() {
            return Err(Error::RankMismatch { shape: shape.len(), strides: strides.len() });
        }
        if shape.len() > Self::MAX_RANK {
            return Err(Error::RankTooHigh { rank: shape.len() });
        }
        let (len, reach) =
            measure(shape, strides, offset).ok_or_else(|| overflow(shape, strides, offset))?;
        Ok(Self { shape: per_axis(shape), strides: per_axis(strides), offset, len, reach })
    }

    /// Row-major with no gaps.
    pub fn dense(shape: &[usize]) -> Result<Self> {
        Self::new(shape, &row_major(shape), 0)
    }

    /// Rows that start `pitch` elements apart. The first axis counts the rows, and the others are
    /// dense within a row.
    pub fn pitched(shape: &[usize], pitch: usize) -> Result<Self> {
        let row = Self::row_len(shape)?;
        if pitch < row {
            return Err(Error::PitchTooSmall { pitch, row });
        }
        let mut strides = row_major(shape);
        strides[0] = pitch.try_into().map_err(|_| Error::Overflow(format!("pitch {pitch}")))?;
        Self::new(shape, &strides, 0)
    }

    /// Like [`pitched`](Self::pitched), with the pitch in bytes, for elements of type `T`.
    pub fn pitched_bytes<T>(shape: &[usize], pitch: usize) -> Result<Self> {
        let element = element_size::<T>()?;
        if !pitch.is_multiple_of(element) {
            return Err(Error::PitchNotWhole { pitch, element });
        }
        Self::pitched(shape, pitch / element)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The position of element `[0, 0, …]`.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements. A layout with no axes has one.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether an axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// From the lowest position of an element to past the highest. It is empty if the layout is.
    pub fn reach(&self) -> Range<isize> {
        self.reach.0..self.reach.1.saturating_add(isize::from(self.len > 0))
    }

    /// One dense axis over memory that exists, whose length therefore fits an `isize`.
    #[inline]
    pub(crate) fn flat(len: usize) -> Self {
        Self {
            shape: PerAxis::from_buf_and_len([len, 0, 0, 0, 0, 0], 1),
            strides: PerAxis::from_buf_and_len([1, 0, 0, 0, 0, 0], 1),
            offset: 0,
            len,
            reach: (0, (len as isize - 1).max(0)),
        }
    }

    /// The elements in one step of the first axis of `shape`.
    pub(crate) fn row_len(shape: &[usize]) -> Result<usize> {
        let row = shape.get(1..).ok_or(Error::NoSuchAxis { axis: 0, rank: 0 })?;
        Ok(Self::dense(row)?.len)
    }

    /// Checks that the layout stays within `len` elements of type `T`.
    pub(crate) fn check_bounds<T>(&self, len: usize) -> Result<()> {
        byte_size::<T>(self.len)?;
        let (first, last) = self.reach;
        if self.is_empty() || (first >= 0 && (last as usize) < len) {
            Ok(())
        } else {
            Err(Error::OutOfBounds { first, last, len })
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, strides, offset, .. } = self;
        write!(f, "Layout {{ shape: {shape:?}, strides: {strides:?}, offset: {offset} }}")
    }
}

#[cold]
fn overflow(shape: &[usize], strides: &[isize], offset: usize) -> Error {
    Error::Overflow(format!("shape {shape:?} with strides {strides:?} at offset {offset}"))
}

/// `from_slice`, whose call of `memcpy` would take longer than the rest of making a layout.
#[inline]
fn per_axis<T: Copy + Default>(values: &[T]) -> PerAxis<T> {
    let inline: [T; 6] = std::array::from_fn(|i| values.get(i).copied().unwrap_or_default());
    if values.len() > inline.len() {
        PerAxis::from_slice(values)
    } else {
        PerAxis::from_buf_and_len(inline, values.len())
    }
}

/// The element count and the reach, unless one overflows.
#[inline]
fn measure(shape: &[usize], strides: &[isize], offset: usize) -> Option<(usize, (isize, isize))> {
    let offset = isize::try_from(offset).ok()?;
    let (mut len, mut first, mut last) = (1isize, offset, offset);
    if shape.contains(&0) {
        return Some((0, (first, last)));
    }
    for (&n, &stride) in shape.iter().zip(strides) {
        let n = isize::try_from(n).ok()?;
        len = len.checked_mul(n)?;
        let end = if stride < 0 { &mut first } else { &mut last };
        *end = end.checked_add(stride.checked_mul(n - 1)?)?;
    }
    Some((len as usize, (first, last)))
}

/// Row-major strides. Where one saturates, the shape is empty or overflows.
fn row_major(shape: &[usize]) -> PerAxis<isize> {
    let (mut strides, mut step) = (PerAxis::from_elem(0, shape.len()), 1isize);
    for (stride, &n) in strides.iter_mut().zip(shape).rev() {
        *stride = step;
        step = step.saturating_mul(n.try_into().unwrap_or(isize::MAX));
    }
    strides
}

/// The size of `T`, which must not be 0.
pub(crate) fn element_size<T>() -> Result<usize> {
    match size_of::<T>() {
        0 => Err(Error::ZeroSizedElement(std::any::type_name::<T>())),
        size => Ok(size),
    }
}

/// The size of `len` elements, which must fit in an `isize`.
pub(crate) fn byte_size<T>(len: usize) -> Result<usize> {
    array_size(len, element_size::<T>()?)
}

/// How many elements of `element` bytes, which is above 0, make exactly `bytes`.
pub(crate) fn whole_elements(bytes: usize, element: usize) -> Result<usize> {
    let whole = bytes.is_multiple_of(element);
    if whole { Ok(bytes / element) } else { Err(Error::PartialElement { bytes, element }) }
}

/// [`byte_size`] for elements of `size` bytes.
#[inline]
pub(crate) fn array_size(len: usize, size: usize) -> Result<usize> {
    len.checked_mul(size)
        .filter(|&bytes| bytes <= isize::MAX as usize)
        .ok_or_else(|| Error::Overflow(format!("an array of {len} elements of {size} bytes")))
}
