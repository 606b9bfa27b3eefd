//! The source of a copy.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::cpu::heap::empty_vec;
use crate::engine::Engine;
use crate::layout::{element_size, whole_elements};
use crate::progress::Watcher;
use crate::region::Region;
use crate::{Buffer, Device, Error, Layout, Memory, Pinned, Plan, Progress, Result};
use bytemuck::Pod;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

/// Borrowed device or host memory, seen through a [`Layout`].
///
/// Every read gives the elements densely, in row-major order, and blocks until they have arrived.
#[derive(Clone)]
pub struct View<'a, T> {
    pub(crate) region: Region<'a>,
    pub(crate) watcher: Option<Watcher<'a>>,
    _borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Pod> View<'a, T> {
    /// The elements of a host slice that `layout` selects, which must be within it.
    ///
    /// ```
    /// # use pitchline::{Layout, View};
    /// let transposed = View::new(&[0, 1, 2, 3, 4, 5], Layout::new(&[3, 2], &[1, 3], 0)?)?;
    /// assert_eq!(transposed.to_vec()?, [0, 3, 1, 4, 2, 5]);
    /// # Ok::<(), pitchline::Error>(())
    /// ```
    pub fn new(data: &'a [T], layout: Layout) -> Result<Self> {
        element_size::<T>()?;
        Self::from_bytes(bytemuck::cast_slice(data), layout)
    }

    /// The same for elements that are stored as bytes with any alignment, as in a mapped file.
    pub fn from_bytes(bytes: &'a [u8], layout: Layout) -> Result<Self> {
        layout.check_bounds::<T>(bytes.len() / element_size::<T>()?)?;
        // SAFETY: the layout is within the slice, which is borrowed for `'a`.
        Ok(unsafe { Self::from_region(Region::host(Place::host(bytes.as_ptr()), layout)) })
    }

    /// Host memory by its address. Positions count from `base`, and may be negative.
    ///
    /// Unlike a slice's, this view may be a side of [`Stream::copy`](crate::Stream::copy) and of
    /// [`Stream::copy_blocks`](crate::Stream::copy_blocks).
    ///
    /// # Safety
    /// The elements are initialised and in one allocation. Nothing writes or frees them during `'a`,
    /// or until a stream's copy of them is done. They need not be aligned.
    #[inline(always)]
    pub unsafe fn from_raw(base: *const T, layout: Layout) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::from_region(Region { kept: true, ..Region::around(base, layout)? }) })
    }

    /// All of `bytes`, as one axis.
    pub(crate) fn from_whole_bytes(bytes: &'a [u8]) -> Result<Self> {
        Self::from_bytes(bytes, Layout::flat(whole_elements(bytes.len(), element_size::<T>()?)?))
    }

    /// A whole host slice, as one axis.
    pub fn from_slice(data: &'a [T]) -> Result<Self> {
        element_size::<T>().map(|_| Self::whole(data))
    }

    /// The same where `T` is known to have a size.
    #[inline]
    pub(crate) fn whole(data: &'a [T]) -> Self {
        let region = Region::host(Place::host(data.as_ptr()), Layout::flat(data.len()));
        // SAFETY: these are the slice's elements, and it is borrowed for `'a`.
        unsafe { Self::from_region(region) }
    }

    /// # Safety
    /// The region is within its memory. It is initialised, and only streams that its owner
    /// has noted write it during `'a`.
    /// It need not be aligned.
    pub(crate) unsafe fn from_region(region: Region<'a>) -> Self {
        Self { region, watcher: None, _borrow: PhantomData }
    }

    /// Makes every copy from this view report to `callback`, on the calling thread: after each
    /// step of 16 to 128 MiB, and at the end.
    ///
    /// `Break` stops the copy with [`Error::Cancelled`], unless it is complete. Each element of the
    /// destination may then hold its old bytes or the new ones, as it may after a panic.
    ///
    /// ```
    /// # use pitchline::{Device, Progress, View};
    /// # use std::ops::ControlFlow;
    /// let report = |Progress { done, total, .. }| {
    ///     println!("{done} of {total} bytes");
    ///     ControlFlow::Continue(())
    /// };
    /// let source = View::from_slice(&[1.0f32; 1000])?.with_progress(&report);
    /// let buffer = source.to_buffer(&Device::auto())?;
    /// # Ok::<(), pitchline::Error>(())
    /// ```
    #[must_use]
    pub fn with_progress(
        self,
        callback: &'a (impl Fn(Progress) -> ControlFlow<()> + Sync),
    ) -> Self {
        Self { watcher: Some(callback), ..self }
    }

    /// Where its elements are.
    pub fn layout(&self) -> &Layout {
        &self.region.layout
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout().len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.layout().is_empty()
    }

    /// Reads into pooled pinned memory, which is the fastest way.
    ///
    /// Past the pinned limit it uses pageable memory, and [`Stats`](crate::Stats) counts that.
    /// A view of a host slice has no device, and so no pool: [`to_vec`](Self::to_vec) suits it better.
    pub fn read(&self) -> Result<Pinned<T>> {
        let engine = self
            .region
            .owner
            .map_or_else(|| Cow::Owned(Engine::host()), |it| Cow::Borrowed(it.engine()));
        let block = engine.allocate_host(self.bytes(), align_of::<T>())?;
        // SAFETY: the block is ours and holds `len` elements, all of which the copy writes.
        unsafe {
            self.read_to(block.place(), self.len())?;
            Ok(Pinned::from_block(block, self.len()))
        }
    }

    /// How [`read`](Self::read) would run. [`ViewMut::plan`](crate::ViewMut::plan) covers every
    /// other copy.
    pub fn read_plan(&self) -> Result<Plan> {
        let pinned = Place { memory: Memory::Pinned, allocation: 0, offset: 0 };
        Region::host(pinned, Layout::flat(self.len())).plan_from(&self.region, size_of::<T>())
    }

    /// Reads into a new `Vec`.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut out = empty_vec::<T>(self.len())?;
        // SAFETY: the capacity holds `len` elements, all of which the copy writes.
        unsafe {
            self.region.engine().copier().fault_in(out.as_mut_ptr().cast(), self.bytes());
            self.read_to(Place::host(out.as_mut_ptr()), self.len())?;
            out.set_len(self.len());
        }
        Ok(out)
    }

    /// Copies into a new buffer.
    pub fn to_buffer(&self, device: &Device) -> Result<Buffer<T>> {
        Buffer::filled(device.engine(), self.len(), |buffer| buffer.copy_from(self))
    }

    /// Reads into `out`, which must have the same number of elements.
    pub fn read_into(&self, out: &mut [T]) -> Result<()> {
        // SAFETY: the slice is borrowed exclusively.
        unsafe { self.read_to(Place::host(out.as_mut_ptr()), out.len()) }
    }

    /// Its region, for a copy that reports no progress.
    #[inline]
    pub(crate) fn unwatched(&self) -> Result<&Region<'a>> {
        if self.watcher.is_some() { Err(Error::ProgressUnsupported) } else { Ok(&self.region) }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// # Safety
    /// `place` is host memory for `len` elements, which nothing else touches.
    unsafe fn read_to(&self, place: Place, len: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the contract of `from_region`.
        unsafe {
            Region::host(place, Layout::flat(len)).copy_from(
                &self.region,
                size_of::<T>(),
                self.watcher,
            )
        }
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&self.region.layout).finish()
    }
}
