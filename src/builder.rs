//! Choosing and opening a device.
#![allow(unsafe_code)]

use crate::backend::Backend;
use crate::cuda::{self, Cuda};
use crate::engine::{Engine, Settings};
use crate::sys::CUcontext;
use crate::{Device, Error, Result};

/// Opens a [`Device`] with settings of its own.
///
/// ```
/// let device = pitchline::Device::builder().pinned_limit(256 << 20).auto();
/// assert_eq!(device.stats().pinned.limit, 256 << 20);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceBuilder {
    settings: Settings,
}

impl DeviceBuilder {
    /// The most device memory to hold, live and cached, in bytes. By default, all of it.
    pub fn device_limit(mut self, bytes: usize) -> Self {
        self.settings.device_limit = Some(bytes);
        self
    }

    /// The most pinned memory to hold, live and cached, in bytes. By default, a quarter of the
    /// size of a CUDA GPU's memory, 4 GiB with wgpu, and no limit on the CPU.
    pub fn pinned_limit(mut self, bytes: usize) -> Self {
        self.settings.pinned_limit = Some(bytes);
        self
    }

    /// Never load or launch a kernel. The host then does the reordering, which is slower.
    pub fn dma_only(mut self, dma_only: bool) -> Self {
        self.settings.dma_only = dma_only;
        self
    }

    /// The most threads that work on a copy, the calling one included, so 0 and 1 start no helpers.
    ///
    /// By default, devices share one crew of as many threads as the process may run, up to 32.
    /// A setting above that has no effect. Threads start with the first large copy or burst.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Some(threads);
        self
    }

    /// See [`Device::auto`].
    pub fn auto(&self) -> Device {
        let name = std::env::var_os("PITCHLINE_DEVICE").unwrap_or_default();
        self.named(&name.to_string_lossy()).unwrap_or_else(|reason| self.fallback(reason))
    }

    /// The device with a name such as `cpu`, `cuda:1`, `wgpu:0`, `cuda` or `wgpu` for the first usable
    /// GPU of that kind, or `auto`. Case and spaces do not matter.
    pub fn named(&self, name: &str) -> Result<Device> {
        let bad = || Error::BadDeviceName(name.into());
        match name.to_ascii_lowercase().split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["cpu"] => Ok(self.cpu()),
            ["" | "auto"] => Ok(self
                .first_gpu()
                .or_else(|reason| self.adapter(None).or(Err(reason)))
                .unwrap_or_else(|reason| self.fallback(reason))),
            ["cuda"] => self.first_gpu(),
            ["cuda", ordinal] => self.cuda(ordinal.parse().map_err(|_| bad())?),
            ["wgpu"] => self.adapter(None),
            ["wgpu", ordinal] => self.adapter(Some(ordinal.parse().map_err(|_| bad())?)),
            _ => Err(bad()),
        }
    }

    /// See [`Device::cpu`].
    pub fn cpu(&self) -> Device {
        Device::new(&Engine::cpu(&self.settings), None)
    }

    /// See [`Device::cuda`].
    pub fn cuda(&self, ordinal: usize) -> Result<Device> {
        Cuda::open(ordinal).map(|gpu| self.open(gpu))
    }

    /// A GPU through a context that is not ours. A null one stands for this thread's current context.
    ///
    /// `owner` is dropped after our last use of the context, which may be on another thread and
    /// after the last handle to the device has gone. Two contexts of one GPU are two devices.
    ///
    /// # Safety
    /// The context lives until `owner` is dropped. That may be within any call of this crate, so it
    /// makes none itself, and waits for no lock that is held around one.
    pub unsafe fn context(&self, context: CUcontext, owner: impl Send + 'static) -> Result<Device> {
        // SAFETY: the caller's promise.
        unsafe { Cuda::adopt(context, Box::new(owner)) }.map(|gpu| self.open(gpu))
    }

    /// The wgpu adapter with this ordinal, or else the first that opens and is not software.
    #[cfg(feature = "wgpu")]
    pub(crate) fn adapter(&self, ordinal: Option<usize>) -> Result<Device> {
        ordinal
            .map_or_else(crate::webgpu::open_hardware, crate::webgpu::open)
            .map(|gpu| self.open(gpu))
    }

    #[cfg(not(feature = "wgpu"))]
    fn adapter(&self, _: Option<usize>) -> Result<Device> {
        Err(Error::Wgpu("this program was built without pitchline's feature `wgpu`".into()))
    }

    pub(crate) fn open(&self, gpu: impl Backend) -> Device {
        Device::new(&Engine::new(|_| gpu, &self.settings), None)
    }

    fn fallback(&self, reason: Error) -> Device {
        Device::new(&Engine::cpu(&self.settings), Some(reason))
    }

    /// If no GPU opens, the error is that of the first.
    fn first_gpu(&self) -> Result<Device> {
        self.cuda(0).or_else(|error| {
            let mut others = 1..cuda::count().unwrap_or(0);
            others.find_map(|ordinal| self.cuda(ordinal).ok()).ok_or(error)
        })
    }
}
