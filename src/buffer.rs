//! Owned device memory.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::engine::{Block, Engine};
use crate::host::PodVec;
use crate::layout::{byte_size, resolve_range};
use crate::order::Access;
use crate::region::Region;
use crate::{Error, Layout, Memory, Pinned, Plan, Rejected, Result, View, ViewMut};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::{fmt, slice};

/// Elements in a device's memory. Dropping it returns them to the device's pool.
///
/// It has no shape: [`view`](Self::view) it through a [`Layout`]. Its own copy methods treat it
/// as one dense axis.
pub struct Buffer<T> {
    block: Block,
    len: usize,
    _elements: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// # Safety
    /// `block` is aligned for `T`, with `len` elements that are only its own. Each is written before
    /// it is read.
    #[inline]
    pub(crate) unsafe fn from_block(block: Block, len: usize) -> Self {
        Self { block, len, _elements: PhantomData }
    }

    /// # Safety
    /// Each element is written before it is read.
    #[inline]
    pub(crate) unsafe fn uninit(engine: &Engine, len: usize) -> Result<Self> {
        let block = engine.allocate(Memory::Device, byte_size::<T>(len)?, align_of::<T>())?;
        // SAFETY: the block was made for this, and the rest is the caller's promise.
        Ok(unsafe { Self::from_block(block, len) })
    }

    /// # Safety
    /// `block` is new, aligned for `T`, and holds `len` elements.
    pub(crate) unsafe fn zeroed(block: Block, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise, and zeros are a valid `Pod`.
        unsafe {
            block.engine().set(block.place(), len * size_of::<T>(), 0)?;
            Ok(Self::from_block(block, len))
        }
    }

    pub(crate) fn block(&self) -> &Block {
        &self.block
    }

    /// The same bytes as other elements.
    ///
    /// # Safety
    /// They are aligned for `U`, and a whole number of those.
    pub(crate) unsafe fn retyped<U: Pod>(self) -> Buffer<U> {
        // SAFETY: the caller's promise, and any bytes are a valid `Pod`.
        unsafe { Buffer::from_block(self.block, self.len * size_of::<T>() / size_of::<U>()) }
    }

    /// A buffer that escapes only if `write` succeeds, which must overwrite all of it.
    pub(crate) fn filled(
        engine: &Engine,
        len: usize,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Self> {
        // SAFETY: nothing reads it until it has been written.
        let mut buffer = unsafe { Self::uninit(engine, len) }?;
        write(&mut buffer)?;
        Ok(buffer)
    }

    /// `engine` is the CPU's, and `T` has a size.
    pub(crate) fn adopted(engine: &Engine, mut data: Vec<T>) -> Self {
        let (place, len) =
            (Place { memory: Memory::Device, ..Place::host(data.as_mut_ptr()) }, data.len());
        // SAFETY: the block owns these elements.
        unsafe { Self::from_block(Block::adopted(engine, place, PodVec(data)), len) }
    }

    /// Keeps the elements before `at`, and returns the others, with no copy.
    ///
    /// Work on one part never waits for work on the other. The memory goes back to the pool when
    /// all parts are gone.
    pub fn split_off(&mut self, at: usize) -> Result<Self> {
        let rest = resolve_range(at.., self.len)?.len();
        self.len = at;
        // SAFETY: these elements are no longer this buffer's.
        Ok(unsafe { Self::from_block(self.block.part(at * size_of::<T>()), rest) })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element on its device. Work that uses it is ordered with ours only
    /// by [`Stream::join`](crate::Stream::join) or [`Stream::lend`](crate::Stream::lend). A wgpu buffer
    /// that the host does not reach has only a number that stands for it.
    pub fn as_ptr(&self) -> *mut T {
        self.block.place().pointer(0).cast()
    }

    /// The elements that `layout` selects, which must be within the buffer.
    #[inline(always)]
    pub fn view(&self, layout: Layout) -> Result<View<'_, T>> {
        layout.check_bounds::<T>(self.len)?;
        // SAFETY: the layout is in bounds, and the buffer is borrowed for as long as the view.
        Ok(unsafe { View::from_region(self.region(layout)) })
    }

    /// The same as a destination, so `layout` must not reach an element twice.
    pub fn view_mut(&mut self, layout: Layout) -> Result<ViewMut<'_, T>> {
        // SAFETY: the borrow is exclusive.
        unsafe { self.view_mut_shared(layout) }
    }

    /// The same through a shared borrow, as for a copy between two parts of the buffer.
    ///
    /// # Safety
    /// While the result lives, no other thread uses the buffer, no slice of it is lent, and no other
    /// view that is used has any of these elements.
    #[inline(always)]
    pub unsafe fn view_mut_shared(&self, layout: Layout) -> Result<ViewMut<'_, T>> {
        layout.check_bounds::<T>(self.len)?;
        layout.check_distinct()?;
        // SAFETY: the layout is in bounds and distinct, and the rest is the caller's promise.
        Ok(unsafe { ViewMut::from_region(self.region(layout)) })
    }

    /// A view of a range of elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view(self.range(range)?)
    }

    /// A range of elements as a destination.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut(self.range(range)?)
    }

    /// A view of all elements.
    pub fn as_view(&self) -> View<'_, T> {
        // SAFETY: these are the buffer's elements, and it is borrowed for as long as the view.
        unsafe { View::from_region(self.region(Layout::flat(self.len))) }
    }

    /// All elements as a destination.
    pub fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        // SAFETY: these are the buffer's elements, each once, and the borrow is exclusive.
        unsafe { ViewMut::from_region(self.region(Layout::flat(self.len))) }
    }

    /// The elements themselves, if the buffer is on the CPU, mapped, managed or shared. It waits for streams
    /// that are in the way.
    pub fn as_slice(&self) -> Result<&[T]> {
        // SAFETY: the buffer owns this many initialised, aligned elements. No stream writes them,
        // and none can start to while it is borrowed.
        Ok(unsafe { slice::from_raw_parts(self.on_host(Access::Read)?, self.len) })
    }

    /// The same, to change them.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        Ok(unsafe { slice::from_raw_parts_mut(self.on_host(Access::Write)?, self.len) })
    }

    /// The `Vec` that the CPU [adopted](crate::Device::adopt), or else a copy of the elements.
    #[allow(clippy::result_large_err)] // It is the buffer itself.
    pub fn into_vec(mut self) -> std::result::Result<Vec<T>, Rejected<Self>> {
        let data = match self.block.owner::<PodVec<T>>() {
            Some(_) => self.block.settle(Access::Write).map(|()| {
                self.block
                    .owner::<PodVec<T>>()
                    .map_or_else(Vec::new, |vec| std::mem::take(&mut vec.0))
            }),
            None => self.to_vec(),
        };
        data.map_err(|error| Rejected { error, value: self })
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        Self::filled(self.block.engine(), self.len, |clone| clone.copy_from(&self.as_view()))
    }

    /// See [`View::read`].
    pub fn read(&self) -> Result<Pinned<T>> {
        self.as_view().read()
    }

    /// See [`View::read_plan`].
    pub fn read_plan(&self) -> Result<Plan> {
        self.as_view().read_plan()
    }

    /// See [`View::to_vec`].
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_view().to_vec()
    }

    /// See [`View::read_into`].
    pub fn read_into(&self, out: &mut [T]) -> Result<()> {
        self.as_view().read_into(out)
    }

    /// See [`ViewMut::write`].
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.as_view_mut().write(data)
    }

    /// See [`ViewMut::copy_from`].
    pub fn copy_from(&mut self, src: &View<'_, T>) -> Result<()> {
        self.as_view_mut().copy_from(src)
    }

    /// See [`ViewMut::copy_blocks`].
    pub fn copy_blocks(&mut self, src: &View<'_, T>, pairs: &[(usize, usize)]) -> Result<()> {
        self.as_view_mut().copy_blocks(src, pairs)
    }

    /// See [`ViewMut::fill`].
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.as_view_mut().fill(value)
    }

    /// See [`ViewMut::zero`].
    pub fn zero(&mut self) -> Result<()> {
        self.as_view_mut().zero()
    }

    fn on_host(&self, access: Access) -> Result<*mut T> {
        let block = &self.block;
        if self.is_empty() {
            return Ok(std::ptr::dangling_mut());
        } else if !block.is_on_host() {
            return Err(Error::NotOnHost(block.engine().info().id));
        }
        // A lost device may have left work half done, and a forked child may lack the pages.
        block.settle(access).and_then(|()| block.engine().check())?;
        Ok(self.as_ptr())
    }

    fn range(&self, range: impl RangeBounds<usize>) -> Result<Layout> {
        let range = resolve_range(range, self.len)?;
        Layout::new(&[range.len()], &[1], range.start)
    }

    fn region(&self, layout: Layout) -> Region<'_> {
        // As a destination, it reaches no element twice.
        let write = if layout.len() == self.len { Access::Overwrite } else { Access::Write };
        Region { owner: Some(&self.block), write, kept: false, place: self.block.place(), layout }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, device) = (std::any::type_name::<T>(), self.block.engine().info().id);
        write!(f, "Buffer([{element}; {}] on {device})", self.len)
    }
}
