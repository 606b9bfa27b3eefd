//! Opening wgpu devices, and sharing them and their buffers with the user's own pipelines.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::engine::{Block, Engine};
use crate::layout::element_size;
use crate::order::Access;
use crate::region::Region;
use crate::webgpu::{self, Wgpu};
use crate::{Buffer, Device, DeviceBuilder, Error, Loan, Memory, Pod, Result, View, ViewMut};

fn backend(engine: &Engine) -> Result<&Wgpu> {
    engine
        .backend()
        .ok_or_else(|| Error::Wgpu(format!("{} is not one of its devices", engine.info().id)))
}

impl DeviceBuilder {
    /// See [`Device::wgpu`].
    pub fn wgpu(&self, ordinal: usize) -> Result<Device> {
        self.adapter(Some(ordinal))
    }

    /// The user's own wgpu device, with its queue. Its handlers are left as they are.
    ///
    /// wgpu runs the callbacks of mappings and submissions wherever the device is polled, and so in our
    /// calls and on our threads. There, their calls of this crate fail, and their errors are ours.
    ///
    /// Events have times if it has `TIMESTAMP_QUERY`. On an adapter that shares the host's memory,
    /// buffers are mapped directly if it has `MAPPABLE_PRIMARY_BUFFERS`.
    pub fn wgpu_device(&self, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
        webgpu::adopt(device, queue).map(|gpu| self.open(gpu))
    }
}

impl Device {
    /// The wgpu adapter with this ordinal. Discrete GPUs come first, then integrated ones, and software
    /// last.
    pub fn wgpu(ordinal: usize) -> Result<Self> {
        Self::builder().wgpu(ordinal)
    }

    /// The wgpu device and queue underneath, for the user's pipelines, if it has them.
    pub fn as_wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.engine().backend().map(Wgpu::device)
    }

    /// A buffer over all whole elements of one of that device's, with no copy.
    ///
    /// It must have the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, and a multiple of 4 bytes. Our
    /// uses follow all that has been submitted to the queue. Blocking ones are done when they return,
    /// and [`Stream::join`](crate::Stream::join) puts a stream's ahead of what is submitted next.
    pub fn adopt_wgpu<T: Pod>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        let (element, guest) = (element_size::<T>()?, backend(self.engine())?.adopt(buffer)?);
        let place = Place { memory: Memory::Device, allocation: guest.handle, offset: 0 };
        let block = Block::adopted(self.engine(), place, guest);
        // SAFETY: wgpu has initialised the bytes, and orders all uses of them: the host has none.
        Ok(unsafe { Buffer::from_block(block, buffer.size() as usize / element) })
    }
}

impl<'a> Loan<'a> {
    /// The wgpu buffer that holds a view, and the offset in bytes of its first element. What is submitted
    /// to the queue within the loan may read the view.
    ///
    /// A buffer from `zeros` or `upload` starts at 0, and has a wgpu buffer to itself.
    ///
    /// # Safety
    /// The wgpu buffer is used only as this loan allows. It may hold others' elements too.
    pub unsafe fn read_wgpu<T: Pod>(&mut self, view: View<'a, T>) -> Result<(wgpu::Buffer, u64)> {
        self.lend_wgpu::<T>(&view.region, Access::Read)
    }

    /// The same for work that may read and write the view.
    ///
    /// # Safety
    /// As for [`read_wgpu`](Self::read_wgpu).
    pub unsafe fn write_wgpu<T: Pod>(
        &mut self,
        view: ViewMut<'a, T>,
    ) -> Result<(wgpu::Buffer, u64)> {
        self.lend_wgpu::<T>(&view.region, Access::Write)
    }

    fn lend_wgpu<T>(&mut self, region: &Region<'a>, access: Access) -> Result<(wgpu::Buffer, u64)> {
        let found = backend(self.engine())?.locate(self.take::<T>(region, access)?);
        found.ok_or_else(|| Error::Wgpu("an empty buffer has no memory to lend".into()))
    }
}
