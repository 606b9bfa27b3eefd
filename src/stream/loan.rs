//! Lending a stream and buffers to other code, within the automatic order.

use super::{Started, Stream};
use crate::backend::Place;
use crate::engine::{Block, Engine};
use crate::order::Access;
use crate::region::Region;
use crate::sys::CUstream;
use crate::{Buffer, Capabilities, Error, Grid, Kernel, Pod, Result, View, ViewMut};
use smallvec::SmallVec;
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

/// A stream's raw handle and the raw addresses of buffers, for the length of [`Stream::lend`].
pub struct Loan<'a> {
    stream: &'a Stream,
    operands: SmallVec<[(&'a Block, Access); 4]>,
    kernels: SmallVec<[Kernel; 1]>,
    open: bool,
    /// The context, and a per-thread stream, are this thread's. No borrow may be shortened.
    _here: PhantomData<*mut &'a ()>,
}

impl Stream {
    /// Lets `body` submit its own work to this stream, on buffers that it names to the [`Loan`].
    ///
    /// That work follows the stream's, and all that is in the way of those buffers. Their later uses
    /// follow it, also if `body` fails or panics. `body` runs at once, with the context current; only
    /// work that is not on the GPU yet, such as a copy of a `Vec`, is waited for. On the CPU, all is.
    ///
    /// ```
    /// # let device = pitchline::Device::cpu();
    /// let (stream, mut buffer) = (device.stream()?, device.zeros::<u32>(4)?);
    /// stream.lend(|loan| {
    ///     let start = loan.write(buffer.as_view_mut())?;
    ///     // SAFETY: on the CPU, it is a host pointer. A GPU would pass it to a kernel.
    ///     unsafe { start.write(7) };
    ///     Ok(())
    /// })?;
    /// assert_eq!(buffer.to_vec()?, [7, 0, 0, 0]);
    /// # Ok::<(), pitchline::Error>(())
    /// ```
    pub fn lend<'a, R>(&'a self, body: impl FnOnce(&mut Loan<'a>) -> Result<R>) -> Result<R> {
        self.line.lead(&[])?;
        let (operands, kernels) = Default::default();
        let mut loan = Loan { stream: self, operands, kernels, open: true, _here: PhantomData };
        let (mut body, mut result) = (Some(body), None);
        self.engine().enter(&mut || result = body.take().map(|body| body(&mut loan)))?;
        let closed = loan.close();
        result
            .unwrap_or_else(|| unreachable!("a back end runs what it is given"))
            .and_then(|result| closed.map(|()| result))
    }

    /// Orders a buffer with this stream, both ways, with no wait for the GPU.
    ///
    /// Our later uses of the buffer follow all that is on the stream now, whoever put it there. All
    /// that is put there from now on follows our earlier uses. So with an
    /// [adopted](crate::StreamBuilder::adopt) stream, this hands a buffer over and takes it back.
    #[doc(alias("hand_over", "record_stream", "wait_stream"))]
    pub fn join<T: Pod>(&self, buffer: &mut Buffer<T>) -> Result<()> {
        // SAFETY: the borrow is exclusive.
        unsafe { self.join_shared(buffer) }
    }

    /// The same through a shared borrow.
    ///
    /// # Safety
    /// No other thread uses the buffer meanwhile.
    pub unsafe fn join_shared<T: Pod>(&self, buffer: &Buffer<T>) -> Result<()> {
        let block = buffer.block();
        self.engine().check_home(block.engine())?;
        let access = block.permit(Access::Write).map_or(Access::Read, |()| Access::Write);
        // SAFETY: the caller's promise.
        unsafe { self.trail(&[(block, access)]) }.map(|started| drop(started.giving(())))
    }

    /// # Safety
    /// Operands that are written are the caller's exclusively.
    pub(crate) unsafe fn trail(&self, operands: &[(&Block, Access)]) -> Result<Started<'_>> {
        // SAFETY: the caller's promise, and a `Pending` keeps its fence.
        let fence = unsafe { self.line.trail(operands) }?;
        Ok(Started { engine: self.engine(), fence, bytes: 0 })
    }
}

impl<'a> Loan<'a> {
    /// The raw stream, which is null unless the device is CUDA's. A capture that starts on it ends within the loan.
    pub fn stream(&self) -> CUstream {
        let raw = self.stream.engine().cuda().map_or(0, |_| self.stream.line.queue().0);
        std::ptr::with_exposed_provenance_mut(raw)
    }

    /// The address of a view's first element. Work on the stream may read the view.
    pub fn read<T: Pod>(&mut self, view: View<'a, T>) -> Result<*const T> {
        self.pointer(&view.region, Access::Read).map(<*mut T>::cast_const)
    }

    /// The address of a view's first element. Work on the stream may read and write the view.
    pub fn write<T: Pod>(&mut self, view: ViewMut<'a, T>) -> Result<*mut T> {
        self.pointer(&view.region, Access::Write)
    }

    /// Launches a kernel on the stream. Each argument is a reference to the value of a parameter.
    ///
    /// # Safety
    /// The arguments have the number and the layout of the kernel's parameters. It touches our
    /// buffers only as this loan allows, and other memory only as that memory's owner does.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn Any],
    ) -> Result<()> {
        let engine = self.stream.engine();
        engine.check_home(&kernel.0.engine)?;
        let Some(module) = kernel.0.module.as_ref().filter(|_| !grid.blocks.contains(&0)) else {
            return Ok(());
        };
        let mut params: SmallVec<[_; 8]> =
            arguments.iter().map(|&it| std::ptr::from_ref(it).cast_mut().cast()).collect();
        self.kernels.push(kernel.clone());
        // SAFETY: the caller's promise. The module is of this context, and is kept until it has run.
        unsafe { engine.cuda()?.launch(module, self.stream(), grid, &mut params) }
    }

    fn pointer<T>(&mut self, region: &Region<'a>, access: Access) -> Result<*mut T> {
        self.engine().check_pointers()?;
        self.take::<T>(region, access).map(|first| first.pointer(0).cast())
    }

    pub(crate) fn engine(&self) -> &'a Engine {
        self.stream.engine()
    }

    /// Notes the use, and returns the place of the first element.
    pub(crate) fn take<T>(&mut self, region: &Region<'a>, access: Access) -> Result<Place> {
        let (operand, engine) = (self.stream.operand(region, access)?, self.stream.engine());
        if !engine.maps(region.place.memory) {
            return Err(Error::Unsupported {
                device: engine.info().id,
                needs: Capabilities::MAPPING,
            });
        }
        self.stream.line.lead(&[operand])?;
        self.operands.push(operand);
        let first = if region.layout.is_empty() { 0 } else { region.layout.offset() };
        Ok(region.place.moved((first * size_of::<T>()) as isize))
    }

    fn close(&mut self) -> Result<()> {
        if std::mem::take(&mut self.open) {
            // SAFETY: what is written came as a `ViewMut` that is still borrowed.
            unsafe { self.stream.trail(&self.operands) }?.giving(std::mem::take(&mut self.kernels));
        }
        Ok(())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // It is open only when an error or a panic is already on its way out.
        let _ = self.close();
    }
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loan").field(self.stream).finish()
    }
}
