//! The destination of a copy.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::blocks::Pairs;
use crate::layout::byte_size;
use crate::order::Access;
use crate::region::Region;
use crate::{Layout, Plan, Result, View};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;

/// Exclusively borrowed device or host memory, seen through a [`Layout`].
///
/// Every write blocks until it is done, and never touches the gaps between the elements.
pub struct ViewMut<'a, T> {
    pub(crate) region: Region<'a>,
    _borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// The elements of a host slice that `layout` selects. It must stay within the slice, and not
    /// reach an element twice.
    pub fn new(data: &'a mut [T], layout: Layout) -> Result<Self> {
        layout.check_bounds::<T>(data.len())?;
        layout.check_distinct()?;
        let place = Place::host(data.as_mut_ptr());
        // SAFETY: the layout is distinct and within the slice, which is ours for `'a`.
        Ok(unsafe { Self::from_region(Region::host(place, layout)) })
    }

    /// A whole host slice, as one axis.
    pub fn from_slice(data: &'a mut [T]) -> Result<Self> {
        byte_size::<T>(data.len())?;
        // SAFETY: these are the slice's elements, each once, and it is ours for `'a`.
        Ok(unsafe {
            Self::from_region(Region::host(
                Place::host(data.as_mut_ptr()),
                Layout::flat(data.len()),
            ))
        })
    }

    /// See [`View::from_raw`]. The layout must not reach an element twice.
    ///
    /// # Safety
    /// The elements are writable, in one allocation, and initialised before they are read. Nothing
    /// else touches or frees them during `'a`, or until a stream's copy to them is done.
    #[inline(always)]
    pub unsafe fn from_raw(base: *mut T, layout: Layout) -> Result<Self> {
        layout.check_distinct()?;
        // SAFETY: the caller's promise, and the layout is distinct.
        Ok(unsafe { Self::from_region(Region { kept: true, ..Region::around(base, layout)? }) })
    }

    /// # Safety
    /// The region is within its memory and passes `check_distinct`, and nothing else touches it
    /// during `'a`. It is initialised, unless the view is only written.
    pub(crate) unsafe fn from_region(region: Region<'a>) -> Self {
        Self { region, _borrow: PhantomData }
    }

    /// Where its elements are.
    pub fn layout(&self) -> &Layout {
        &self.region.layout
    }

    /// The same elements as a source.
    pub fn as_view(&self) -> View<'_, T> {
        // SAFETY: the region was checked, and cannot be written while `self` is borrowed.
        unsafe { View::from_region(Region { kept: false, ..self.region.clone() }) }
    }

    /// Copies `src` here, in any direction and between any two devices.
    ///
    /// The shapes must be equal, except that a single axis, such as a slice or a whole buffer,
    /// stands for any shape with as many elements, in row-major order.
    pub fn copy_from(&mut self, src: &View<'_, T>) -> Result<()> {
        // SAFETY: by the contracts of both views.
        unsafe { self.region.copy_from(&src.region, size_of::<T>(), src.watcher) }
    }

    /// How [`copy_from`](Self::copy_from) would run.
    pub fn plan(&self, src: &View<'_, T>) -> Result<Plan> {
        self.region.plan_from(&src.region, size_of::<T>())
    }

    /// Copies `data` here, in row-major order. It must have the same number of elements.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.copy_from(&View::from_slice(data)?)
    }

    /// Copies blocks by index, as one transfer: each pair names a block of `src`, then one here.
    ///
    /// A block is a step of the first axis, in any layout. A view with a single axis is cut into
    /// blocks as long as the other's. No block here may be named twice.
    ///
    /// ```
    /// # use pitchline::{Device, Layout, ViewMut};
    /// let arena = Device::auto().upload(&[0, 1, 10, 11, 20, 21])?;
    /// let mut host = [0; 4];
    /// let blocks = arena.view(Layout::dense(&[3, 2])?)?;
    /// ViewMut::from_slice(&mut host)?.copy_blocks(&blocks, &[(2, 0), (1, 1)])?;
    /// assert_eq!(host, [20, 21, 10, 11]);
    /// # Ok::<(), pitchline::Error>(())
    /// ```
    pub fn copy_blocks(&mut self, src: &View<'_, T>, pairs: &[(usize, usize)]) -> Result<()> {
        let (src, dst) = (src.unwatched()?, &self.region);
        let path = dst.path_from(src);
        let pairs =
            Pairs::new([(path.src, &src.layout), (path.dst, &dst.layout)], pairs, size_of::<T>())?;
        src.settle(Access::Read)?;
        dst.settle(Access::Write)?;
        // SAFETY: the pieces are parts of the views, which no stream is in the way of, and none is
        // written twice.
        unsafe { path.pieces(pairs, || ()) }
    }

    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let (region, walk) = (&self.region, self.region.fill_walk(size_of::<T>())?);
        region.settle(region.write)?;
        // SAFETY: the walk reads only `value`, and writes this view, which no stream uses.
        unsafe { region.engine().fill(bytemuck::bytes_of(&value), region.place, &walk) }?;
        region.written()
    }

    /// Sets every element to zero.
    pub fn zero(&mut self) -> Result<()> {
        self.fill(T::zeroed())
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.region.layout).finish()
    }
}
