//! The CUDA back end.
#![allow(unsafe_code)]

mod context;
mod discover;
mod dma;
mod kernels;

pub(crate) use discover::{count, enumerate};

use crate::backend::{Backend, Op, Place, Queue};
use crate::plan::Means;
use crate::sys::{
    CUmemorytype, CUpointer_attribute, CUresult, CUstream, CallError, HostAllocFlags, StreamFlags,
};
use crate::{DeviceInfo, Error, Memory, Result};
use context::Context;
use discover::Gpu;
use kernels::{Kernels, Launch};
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::OnceLock;

/// A wait that fails with no fatal code is repeated. A GPU that fails this many is gone.
const WAIT_RETRIES: usize = 8;

pub(crate) struct Cuda {
    context: Context,
    info: DeviceInfo,
    means: Means,
    multiprocessors: usize,
    /// `None` once the driver has turned out unable to compile them.
    kernels: OnceLock<Option<Kernels>>,
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        let gpu = Gpu::find(ordinal)?;
        let (info, means, multiprocessors) = (gpu.info()?, gpu.means()?, gpu.multiprocessors()?);
        Ok(Self {
            context: Context::retain(&gpu)?,
            info,
            means,
            multiprocessors,
            kernels: OnceLock::new(),
        })
    }
}

fn stream(queue: Queue) -> CUstream {
    with_exposed_provenance_mut(queue.0)
}

fn is_out_of_memory(error: &CallError) -> bool {
    error.status == CUresult::CUDA_ERROR_OUT_OF_MEMORY
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn means(&self) -> Means {
        self.means
    }

    fn load_kernels(&self) -> Result<bool> {
        if self.kernels.get().is_none() {
            let loaded = match self.context.call(Kernels::load) {
                Ok(kernels) => Some(kernels),
                // There may be room next time.
                Err(Error::Driver(error)) if is_out_of_memory(&error) => return Ok(false),
                Err(Error::Driver(_)) => None,
                Err(error) => return Err(error),
            };
            if let Err(Some(spare)) = self.kernels.set(loaded) {
                // SAFETY: another thread's module won, so this one was never launched.
                self.context.clean_up(|driver| unsafe { spare.unload(driver) });
            }
        }
        Ok(matches!(self.kernels.get(), Some(Some(_))))
    }

    fn check(&self) -> Result<()> {
        self.context.check()
    }

    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Option<u64>> {
        let (mut device, mut host) = (0, null_mut());
        let mut flags = HostAllocFlags::PORTABLE;
        flags.set(HostAllocFlags::DEVICE_MAP, self.means.mapped);
        // SAFETY: the context is bound, and the pointers are to locals.
        let allocation = self.context.call(|driver| unsafe {
            if memory == Memory::Device {
                driver.cuMemAlloc_v2(&mut device, bytes).map(|()| device)
            } else {
                driver.cuMemHostAlloc(&mut host, bytes, flags.bits())?;
                Ok(Place::host(host).allocation)
            }
        });
        match allocation {
            Err(Error::Driver(error)) if is_out_of_memory(&error) => Ok(None),
            allocation => allocation.map(Some),
        }
    }

    unsafe fn release(&self, memory: Memory, allocation: u64, _: usize) {
        // SAFETY: the caller's promise, with the context bound.
        self.context.clean_up(|driver| unsafe {
            if memory == Memory::Device {
                driver.cuMemFree_v2(allocation)
            } else {
                driver.cuMemFreeHost(with_exposed_provenance_mut(allocation as usize))
            }
        });
    }

    fn is_pinned(&self, address: u64) -> bool {
        let mut attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
        let mut kind = CUmemorytype(0);
        let mut value = (&raw mut kind).cast();
        // SAFETY: the pointers are to locals, and the value has the attribute's type.
        let asked = self.context.call(|driver| unsafe {
            driver.cuPointerGetAttributes(1, &mut attribute, &mut value, address)
        });
        asked.is_ok() && kind == CUmemorytype::CU_MEMORYTYPE_HOST
    }

    fn create_queue(&self) -> Result<Queue> {
        let (mut stream, flags) = (null_mut(), StreamFlags::NON_BLOCKING);
        // SAFETY: the context is bound, and the pointer is to a local.
        self.context.call(|driver| unsafe { driver.cuStreamCreate(&mut stream, flags.bits()) })?;
        Ok(Queue(stream.expose_provenance()))
    }

    unsafe fn destroy_queue(&self, queue: Queue) {
        // SAFETY: the caller's promise, with the context bound.
        self.context.clean_up(|driver| unsafe { driver.cuStreamDestroy_v2(stream(queue)) });
    }

    unsafe fn submit(&self, queue: Queue, op: Op<'_>) -> Result<()> {
        let (context, stream) = (&self.context, stream(queue));
        // SAFETY: the caller's promise, with the context bound.
        unsafe {
            match op {
                Op::Dma { src, dst, walk } => {
                    context.call(|driver| dma::copy(driver, stream, src, dst, walk))
                }
                Op::Set { dst, len, byte } => {
                    context.call(|driver| driver.cuMemsetD8Async(dst.address(0), byte, len, stream))
                }
                Op::Kernel { src, dst, walk } => {
                    let mut launch = Launch::new(
                        walk,
                        src.address(walk.src),
                        dst.address(walk.dst),
                        self.multiprocessors,
                    )?;
                    context.call(|driver| match self.kernels.get() {
                        Some(Some(kernels)) => kernels.launch(driver, stream, &mut launch),
                        _ => Err(CallError {
                            call: "cuLaunchKernel",
                            status: CUresult::CUDA_ERROR_NOT_FOUND,
                        }),
                    })
                }
            }
        }
    }

    unsafe fn wait(&self, queue: Queue) -> Result<()> {
        // The driver is asked even if the device counts as lost: only it knows that work has ended.
        let wait = || {
            // SAFETY: the caller's promise. An explicit stream needs no current context.
            self.context.call_anyway(|driver| unsafe { driver.cuStreamSynchronize(stream(queue)) })
        };
        let Err(first) = wait() else {
            return self.check();
        };
        let mut last = first;
        for _ in 0..WAIT_RETRIES {
            // A fatal error has stopped all work. After any other, it may still be running.
            if last.status.is_fatal() {
                break;
            }
            match wait() {
                Ok(()) => return Err(self.context.report(first)),
                Err(error) => last = error,
            }
        }
        Err(self.context.lose(last))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if let Some(Some(kernels)) = self.kernels.take() {
            // SAFETY: the context is bound, and every queue was drained by its last user.
            self.context.clean_up(|driver| unsafe { kernels.unload(driver) });
        }
    }
}
