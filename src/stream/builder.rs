//! A stream's settings.

use super::Stream;
use crate::engine::Line;
use crate::sys::CUstream;
use crate::{Device, Result};

/// Makes a [`Stream`] with settings of its own.
#[derive(Clone, Debug)]
#[must_use]
pub struct StreamBuilder<'a> {
    device: &'a Device,
    priority: u8,
    dma_only: bool,
}

impl<'a> StreamBuilder<'a> {
    pub(crate) fn new(device: &'a Device) -> Self {
        Self { device, priority: 0, dma_only: false }
    }

    /// The GPU starts the kernels of a higher priority first. The default is the lowest, 0, and
    /// one above the GPU's highest counts as that. Copies that need the host's help have none.
    pub fn priority(mut self, priority: u8) -> Self {
        self.priority = priority;
        self
    }

    /// Launch no kernel, and so leave the GPU's cores to other work. The host does any reordering.
    pub fn dma_only(mut self, dma_only: bool) -> Self {
        self.dma_only = dma_only;
        self
    }

    /// Makes the stream. The first one that may launch kernels compiles them.
    pub fn build(&self) -> Result<Stream> {
        // SAFETY: no queue is lent.
        let line = unsafe { Line::new(self.device.engine(), self.priority, self.dma_only, None) }?;
        Ok(Stream { line })
    }

    /// Makes a stream of another library's, which may be null or
    /// [`CU_STREAM_LEGACY`](crate::sys::CU_STREAM_LEGACY) for the legacy default stream, or
    /// [`CU_STREAM_PER_THREAD`](crate::sys::CU_STREAM_PER_THREAD) for that of whichever thread calls.
    ///
    /// Our work and the other library's then run in the order of their submission. To keep that order,
    /// a call that needs the host's help blocks until it is done. While the stream captures a graph,
    /// every call gives [`Error::Capturing`](crate::Error::Capturing).
    ///
    /// `owner` is dropped as for [`Device::adopt_raw`].
    ///
    /// # Safety
    /// The stream lives until `owner` is dropped. No capture begins on it during one of our calls.
    pub unsafe fn adopt(&self, stream: CUstream, owner: impl Send + 'static) -> Result<Stream> {
        let (engine, owner) = (self.device.engine(), Box::new(owner));
        // SAFETY: the caller's promise.
        unsafe { Line::adopt(engine, stream, self.dma_only, Some(owner)) }
            .map(|line| Stream { line })
    }
}
