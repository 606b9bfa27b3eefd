//! Views of run-time elements, as views of bytes.

use crate::argument::array;
use crate::buffer::Buffer;
use crate::status::{Failure, Result, Status};
use pitchline::{Error, Layout, ViewMut};
use std::ffi::c_void;

/// One side of a copy. Element `[i, j, ...]` lies `offset + i * strides[0] + j * strides[1] + ...` elements
/// after the start of `buffer`, or after `host`.
#[repr(C)]
pub struct View {
    /// Either this is null,
    pub buffer: *mut Buffer,
    /// or this. It is any host memory, whose bounds are the caller's to keep.
    pub host: *mut c_void,
    /// In bytes.
    pub element_size: usize,
    /// Up to 31.
    pub rank: usize,
    pub shape: *const usize,
    /// They may be negative or zero. Null stands for dense and row-major.
    pub strides: *const isize,
    pub offset: usize,
}

/// An error about a view of bytes.
#[cold]
pub fn in_bytes(error: Error) -> Failure {
    let counts_bytes = matches!(
        error,
        Error::OutOfBounds { .. } | Error::Overlap { .. } | Error::ShapeMismatch { .. }
    );
    let Failure(status, message) = error.into();
    Failure(
        status,
        if counts_bytes { message + " (in bytes, which are a last axis)" } else { message },
    )
}

#[inline]
fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |len, &axis| len.saturating_mul(axis))
}

/// A view whose pointers are true.
pub struct Side<'a> {
    pub buffer: Option<&'a Buffer>,
    start: *mut u8,
    element: usize,
    shape: &'a [usize],
    strides: Option<&'a [isize]>,
    offset: usize,
}

impl<'a> Side<'a> {
    /// # Safety
    /// The view is as its comments say, and its memory is the call's to use.
    #[inline(always)]
    pub unsafe fn of(view: &'a View) -> Result<Self> {
        let &View { buffer, host, element_size: element, rank, shape, strides, offset } = view;
        if rank >= Layout::MAX_RANK {
            return Err(Failure(
                Status::BadShape,
                format!("rank {rank} is above the limit of 31; merge some axes"),
            ));
        } else if element == 0 {
            return Err(Failure(Status::BadShape, "a view's element_size is 0".into()));
        } else if !buffer.is_null() && !host.is_null() {
            return Err(Failure(
                Status::BadArgument,
                "a view has both a buffer and a host pointer".into(),
            ));
        }
        // SAFETY: the caller's promise.
        let (buffer, shape, strides) = unsafe {
            let strides =
                if strides.is_null() { None } else { Some(array(strides, rank, "strides")?) };
            (buffer.as_ref(), array(shape, rank, "a view's shape")?, strides)
        };
        if buffer.is_none() && host.is_null() && !shape.contains(&0) {
            return Err(Failure(
                Status::NullPointer,
                "a view has neither a buffer nor a host pointer".into(),
            ));
        }
        let start = buffer.map_or(host.cast(), |buffer| buffer.bytes.as_ptr());
        Ok(Self { buffer, start, element, shape, strides, offset })
    }

    /// In elements.
    pub fn layout(&self) -> Result<Layout> {
        Ok(match self.strides {
            Some(strides) => Layout::new(self.shape, strides, self.offset),
            None => Layout::new(self.shape, Layout::dense(self.shape)?.strides(), self.offset),
        }?)
    }

    /// What `Layout::in_bytes` makes of that, in a third of the time. With the bytes' axis, a single
    /// one would no longer stand for `other`'s, so it is cut up here.
    #[inline(always)]
    fn bytes(&self, other: &[usize]) -> pitchline::Result<Layout> {
        let element = isize::try_from(self.element).unwrap_or(isize::MAX);
        let (mut shape, mut strides) = ([self.element; Layout::MAX_RANK], [1; Layout::MAX_RANK]);
        let (mut axes, mut given, mut step, mut first) = (self.shape, self.strides, 1, None);
        if let (&[len], [rows, row @ ..]) = (self.shape, other)
            && !row.is_empty()
        {
            (axes, given, step) = (other, None, given.map_or(1, |strides| strides[0]));
            first = Some(len.checked_div(count(row)).unwrap_or(*rows));
        }
        // What saturates is never taken, or is refused.
        for (i, &len) in axes.iter().enumerate().rev() {
            shape[i] = first.filter(|_| i == 0).unwrap_or(len);
            strides[i] = given.map_or(step, |strides| strides[i]).saturating_mul(element);
            step = step.saturating_mul(len.try_into().unwrap_or(isize::MAX));
        }
        let (rank, offset) = (axes.len() + 1, self.offset.saturating_mul(self.element));
        Layout::new(&shape[..rank], &strides[..rank], offset)
    }

    #[inline(always)]
    fn view(&self, other: &[usize]) -> pitchline::Result<pitchline::View<'a, u8>> {
        let layout = self.bytes(other)?;
        match self.buffer {
            Some(buffer) => buffer.bytes.view(layout),
            // SAFETY: the promise of `of`'s caller.
            None => unsafe { pitchline::View::from_raw(self.start, layout) },
        }
    }

    #[inline(always)]
    fn view_mut(&self, other: &[usize]) -> pitchline::Result<ViewMut<'a, u8>> {
        let layout = self.bytes(other)?;
        // SAFETY: the promise of `of`'s caller. `pair` refuses it if it may share bytes with the source.
        unsafe {
            match self.buffer {
                Some(buffer) => buffer.bytes.view_mut_shared(layout),
                None => ViewMut::from_raw(self.start, layout),
            }
        }
    }

    #[inline]
    pub fn source(&self) -> Result<pitchline::View<'a, u8>> {
        self.view(&[]).map_err(in_bytes)
    }

    /// Lends both sides of a copy, since moving them would take longer than a small copy. If it is
    /// `whole`, they have as many elements.
    #[inline(always)]
    pub fn pair(
        dst: &Self,
        src: &Self,
        whole: bool,
        copy: impl FnOnce(&mut ViewMut<'a, u8>, &pitchline::View<'a, u8>) -> Result<()>,
    ) -> Result<()> {
        if dst.element != src.element {
            let message =
                format!("elements of {} bytes cannot become ones of {}", src.element, dst.element);
            return Err(Failure(Status::BadShape, message));
        }
        if !whole && (dst.shape.is_empty() || src.shape.is_empty()) {
            return Err(Error::NoSuchAxis { axis: 0, rank: 0 }.into());
        }
        let (dst_len, src_len) = (count(dst.shape), count(src.shape));
        if whole && dst_len != src_len {
            return Err(Error::LengthMismatch { src: src_len, dst: dst_len }.into());
        }
        let (from, mut to) = (src.view(dst.shape), dst.view_mut(src.shape));
        let from = match from {
            Ok(ref from) => from,
            Err(error) => return Err(in_bytes(error)),
        };
        let to = match to {
            Ok(ref mut to) => to,
            Err(error) => return Err(in_bytes(error)),
        };
        let span = |side: &Self, layout: &Layout| {
            [layout.reach().start, layout.reach().end]
                .map(|at| side.start.addr() as i128 + at as i128)
        };
        let ([a, b], [c, d]) = (span(dst, to.layout()), span(src, from.layout()));
        if a.max(c) < b.min(d) {
            let message = "the source and the destination span some of the same bytes; copy through another buffer";
            return Err(Failure(Status::Overlap, message.into()));
        }
        copy(to, from)
    }
}
