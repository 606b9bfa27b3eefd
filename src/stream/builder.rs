//! A stream's settings.

use super::Stream;
use crate::engine::Line;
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
        Line::new(self.device.engine(), self.priority, self.dma_only).map(|line| Stream { line })
    }
}
