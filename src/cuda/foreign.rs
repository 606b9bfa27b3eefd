//! What the driver knows of other libraries' pointers and streams.

use super::context::Bound;
use super::discover::{Gpu, driver};
use super::{Cuda, stream};
use crate::backend::Queue;
use crate::sys::{
    Api, CU_STREAM_LEGACY, CUcontext, CUdeviceptr, CUmemorytype, CUpointer_attribute as Attribute,
    CUstream, CUstreamCaptureStatus, CallError,
};
use crate::{DeviceId, Error, Result};
use std::ptr::null_mut;

/// Memory that the driver does not know has no type.
pub(super) struct Pointer {
    pub memory: CUmemorytype,
    /// Null for stream-ordered pools and virtual memory, which belong to the GPU as a whole.
    context: CUcontext,
    managed: u32,
    ordinal: i32,
    /// Differs between allocations, and between registrations.
    pub id: u64,
    /// What kernels of the current context know it by.
    pub on_device: CUdeviceptr,
}

impl Pointer {
    pub fn at(driver: &Bound<'_>, address: u64) -> std::result::Result<Self, CallError> {
        Self::ask(driver, address, true)
    }

    /// Only `on_device` needs a context to be `bound`.
    fn ask(driver: &Api, address: u64, bound: bool) -> std::result::Result<Self, CallError> {
        let mut it = Self {
            memory: CUmemorytype(0),
            context: null_mut(),
            managed: 0,
            ordinal: 0,
            id: 0,
            on_device: 0,
        };
        let mut names = [
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            Attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID,
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        ];
        let mut values = [
            (&raw mut it.memory).cast(),
            (&raw mut it.context).cast(),
            (&raw mut it.managed).cast(),
            (&raw mut it.ordinal).cast(),
            (&raw mut it.id).cast(),
            (&raw mut it.on_device).cast(),
        ];
        // SAFETY: the pointers are to locals, and each value has its attribute's type.
        unsafe {
            driver.cuPointerGetAttributes(
                names.len() as u32 - u32::from(!bound),
                names.as_mut_ptr(),
                values.as_mut_ptr(),
                address,
            )
        }?;
        Ok(it)
    }

    fn device(&self) -> DeviceId {
        let on_gpu = self.memory == CUmemorytype::CU_MEMORYTYPE_DEVICE || self.managed != 0;
        if on_gpu { DeviceId::Cuda(self.ordinal.max(0) as usize) } else { DeviceId::Cpu }
    }
}

/// Without a usable driver, all memory is the host's.
pub(crate) fn locate(address: u64) -> Result<DeviceId> {
    match driver() {
        Err(Error::Load(_)) => Ok(DeviceId::Cpu),
        driver => Ok(Pointer::ask(driver?, address, false)?.device()),
    }
}

impl Cuda {
    /// Fails unless this context reaches `address` as device memory. Returns whether peer access
    /// would leave it out.
    pub fn check_pointer(&self, address: u64) -> Result<bool> {
        let pointer = self.context.call(|driver| Pointer::at(driver, address))?;
        let (found, expected) = (pointer.device(), self.info.id);
        if found == DeviceId::Cpu {
            Err(Error::NotOnGpu { address: address as usize })
        } else if pointer.managed != 0 || pointer.context == self.context.raw {
            Ok(false)
        } else if pointer.context.is_null() && found == expected {
            Ok(true)
        } else {
            Err(Error::WrongDevice { found, expected })
        }
    }

    /// Fails if it is of another context.
    ///
    /// # Safety
    /// `raw` is a stream, or stands for a default one.
    pub unsafe fn check_stream(&self, raw: CUstream) -> Result<Queue> {
        let raw = if raw.is_null() { CU_STREAM_LEGACY } else { raw };
        let queue = Queue(raw.expose_provenance());
        let (mut context, mut handle) = (self.context.raw, 0);
        // SAFETY: the caller's promise, with the context bound. The pointers are to locals.
        unsafe {
            if !is_default(raw) {
                self.context.call(|driver| driver.cuStreamGetCtx(raw, &mut context))?;
            }
            if context == self.context.raw {
                return self.check_capture(queue).map(|()| queue);
            }
            Bound::to(driver()?, context)?.cuCtxGetDevice(&mut handle)?;
        }
        Err(Error::WrongDevice { found: Gpu::with_handle(handle)?.id(), expected: self.info.id })
    }

    /// # Safety
    /// `queue` is a stream of this context.
    pub(super) unsafe fn check_capture(&self, queue: Queue) -> Result<()> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the caller's promise, with the context bound.
        let asked = self
            .context
            .call(|driver| unsafe { driver.cuStreamIsCapturing(stream(queue), &mut status) });
        let captures = status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        if captures { Err(Error::Capturing) } else { asked }
    }
}

/// Whether it stands for the legacy or the per-thread stream.
pub(super) fn is_default(stream: CUstream) -> bool {
    stream.addr() <= crate::sys::CU_STREAM_PER_THREAD.addr()
}
