//! The CUDA back end.
#![allow(unsafe_code)]

mod context;
mod discover;
mod dma;
mod foreign;
mod kernels;
mod managed;
mod memory;
mod module;

pub(crate) use discover::{count, enumerate};
pub(crate) use foreign::locate;
pub use module::Grid;
pub(crate) use module::Module;

use crate::backend::{Backend, Domain, Marker, Op, Place, Queue};
use crate::memory::Kind;
use crate::plan::Means;
use crate::sys::{
    Api, CUcontext, CUevent, CUmemorytype, CUresult, CUstream, CallError, EventFlags, StreamFlags,
};
use crate::{Advice, Advised, Capabilities, DeviceId, DeviceInfo, Error, Result};
use context::Context;
use discover::Gpu;
use foreign::Pointer;
use kernels::{Kernels, Launch};
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

pub(crate) struct Cuda {
    context: Context,
    info: DeviceInfo,
    means: Means,
    multiprocessors: usize,
    /// `None` once the driver has turned out unable to compile them.
    kernels: OnceLock<Option<Kernels>>,
    /// Users' modules that are no longer needed.
    retired: Mutex<Vec<Module<1>>>,
    /// Kernels have turned out to know write-combined memory by other addresses.
    combined_apart: AtomicBool,
}

impl Cuda {
    pub fn open(ordinal: usize) -> Result<Self> {
        Self::new(Context::retain(Gpu::find(ordinal)?)?)
    }

    /// # Safety
    /// `context` is null for the current one, and lives until `lender` is dropped.
    pub unsafe fn adopt(context: CUcontext, lender: Box<dyn Send>) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::new(unsafe { Context::adopt(context, lender) }?)
    }

    fn new(context: Context) -> Result<Self> {
        let (info, multiprocessors) = (context.gpu.info()?, context.gpu.multiprocessors()?);
        let mapped = info.capabilities.contains(Capabilities::MAPPING);
        let means = Means { mapped, ..Means::all(context.gpu.max_pitch()?) };
        let (kernels, retired, combined_apart) = Default::default();
        Ok(Self { context, info, means, multiprocessors, kernels, retired, combined_apart })
    }

    fn kernels(&self) -> std::result::Result<&Kernels, CallError> {
        let missing = CallError { call: "cuLaunchKernel", status: CUresult::CUDA_ERROR_NOT_FOUND };
        self.kernels.get().and_then(Option::as_ref).ok_or(missing)
    }
}

fn stream(queue: Queue) -> CUstream {
    with_exposed_provenance_mut(queue.0)
}

fn event(marker: Marker) -> CUevent {
    with_exposed_provenance_mut(marker.0)
}

fn failed_with<T>(result: &Result<T>, status: CUresult) -> bool {
    matches!(result, Err(Error::Driver(error)) if error.status == status)
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn domain(&self) -> Domain {
        Domain(self.context.raw.expose_provenance())
    }

    fn free_memory(&self) -> Result<Option<usize>> {
        self.free_bytes().map(Some)
    }

    fn connect(&self, peer: &dyn Backend) -> Result<bool> {
        let DeviceId::Cuda(ordinal) = peer.info().id else { return Ok(false) };
        let (near, far) = (&self.context.gpu, Gpu::find(ordinal)?);
        if !near.may_peer_with(&far)? {
            return Ok(false);
        }
        let (ours, theirs) = (near.handle, far.handle);
        // The question is one about two GPUs. Two contexts of one GPU can only try.
        let mut can = i32::from(ours == theirs);
        // SAFETY: the context is bound, the pointer is to a local, and the peer keeps its context.
        let enabled = self.context.call(|driver| unsafe {
            if can == 0 {
                driver.cuDeviceCanAccessPeer(&mut can, ours, theirs)?;
            }
            let context = with_exposed_provenance_mut(peer.domain().0);
            if can == 0 { Ok(()) } else { driver.cuCtxEnablePeerAccess(context, 0) }
        });
        match enabled {
            Err(Error::Driver(error)) => {
                Ok(error.status == CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
            }
            enabled => enabled.map(|()| can != 0),
        }
    }

    fn means(&self) -> Means {
        self.means
    }

    fn load_kernels(&self) -> Result<bool> {
        if self.kernels.get().is_none() {
            let loaded = match self.context.call(Kernels::load) {
                Ok(kernels) => Some(kernels),
                // There may be room next time.
                result if failed_with(&result, CUresult::CUDA_ERROR_OUT_OF_MEMORY) => {
                    return Ok(false);
                }
                Err(Error::Driver(_)) => None,
                Err(error) => return Err(error),
            };
            if let Err(Some(spare)) = self.kernels.set(loaded) {
                // SAFETY: another thread's module won, so this one was never launched.
                self.context.clean_up(|driver| unsafe { spare.0.unload(driver) });
            }
        }
        Ok(matches!(self.kernels.get(), Some(Some(_))))
    }

    fn check(&self) -> Result<()> {
        self.context.check()
    }

    fn allocate(&self, kind: Kind, bytes: usize) -> Result<Option<u64>> {
        self.get(kind, bytes)
    }

    unsafe fn register(&self, address: u64, bytes: usize, read_only: bool) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.pin(address, bytes, read_only) }
    }

    unsafe fn release(&self, kind: Kind, allocation: u64, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.give_back(kind, allocation) }
    }

    fn takes_advice(&self, device: DeviceId) -> Result<bool> {
        managed::takes_advice(device)
    }

    fn advise(&self, place: Place, len: usize, advice: Advice, set: bool) -> Result<()> {
        self.set_advice(place.address(0), len, advice, set)
    }

    fn unadvise(&self, place: Place, len: usize) -> Result<()> {
        self.clear_advice(place.address(0), len)
    }

    fn advised(&self, place: Place, len: usize) -> Result<Advised> {
        self.read_advice(place.address(0), len)
    }

    fn maps(&self, kind: Kind) -> bool {
        match kind {
            Kind::Registered => self.info.capabilities.contains(Capabilities::REGISTERED_MAPPING),
            Kind::WriteCombined => !self.combined_apart.load(Relaxed),
            _ => true,
        }
    }

    fn pinned_range(&self, address: u64) -> Option<u64> {
        let pointer = self.context.call(|driver| Pointer::at(driver, address));
        pointer.ok().filter(|it| it.memory == CUmemorytype::CU_MEMORYTYPE_HOST).map(|it| it.id)
    }

    fn enter(&self, body: &mut dyn FnMut()) -> Result<()> {
        self.context.call(|_| {
            body();
            Ok(())
        })
    }

    unsafe fn check_queue(&self, queue: Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.check_capture(queue) }
    }

    fn create_queue(&self, priority: u8) -> Result<Queue> {
        let (mut stream, flags) = (null_mut(), StreamFlags::NON_BLOCKING);
        // SAFETY: the context is bound, and the pointer is to a local.
        self.context.call(|driver| unsafe {
            driver.cuStreamCreateWithPriority(&mut stream, flags.bits(), -i32::from(priority))
        })?;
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
                    context.call(|driver| self.kernels()?.launch(driver, stream, &mut launch))
                }
                Op::Table { cells, count } => context.call(|driver| {
                    self.kernels()?.launch_table(driver, stream, cells.address(0), count)
                }),
                Op::Spans(spans) => {
                    context.call(|driver| dma::spans(driver, stream, spans, self.means.mapped))
                }
                Op::Prefetch { place, len, to } => self.prefetch(stream, place.address(0), len, to),
                Op::Record(marker) => {
                    context.call(|driver| driver.cuEventRecord(event(marker), stream))
                }
                Op::Await(marker) => {
                    context.call(|driver| driver.cuStreamWaitEvent(stream, event(marker), 0))
                }
            }
        }
    }

    unsafe fn wait(&self, queue: Queue) -> Result<()> {
        // SAFETY: the caller's promise. An explicit stream needs no current context.
        let wait = |driver: &Api| unsafe { driver.cuStreamSynchronize(stream(queue)) };
        let mut first = None;
        self.context.insist(wait, |error| first = first.or(Some(error)))?;
        self.check().and(first.map_or(Ok(()), |error| Err(Error::Driver(error))))
    }

    fn create_marker(&self, timed: bool) -> Result<Marker> {
        let mut event = null_mut();
        let flags = if timed { EventFlags::empty() } else { EventFlags::DISABLE_TIMING };
        // SAFETY: the context is bound, and the pointer is to a local.
        self.context.call(|driver| unsafe { driver.cuEventCreate(&mut event, flags.bits()) })?;
        Ok(Marker(event.expose_provenance()))
    }

    unsafe fn destroy_marker(&self, marker: Marker) {
        // SAFETY: the caller's promise, with the context bound.
        self.context.clean_up(|driver| unsafe { driver.cuEventDestroy_v2(event(marker)) });
    }

    unsafe fn poll(&self, marker: Marker) -> Option<Result<()>> {
        // SAFETY: the caller's promise. An event needs no current context.
        let query = |driver: &Api| match unsafe { driver.cuEventQuery(event(marker)) } {
            Err(error) if error.status == CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            result => result.map(|()| true),
        };
        let reached = self.context.insist(query, drop);
        (reached != Ok(false)).then(|| reached.and_then(|_| self.check()))
    }

    unsafe fn elapsed(&self, start: Marker, end: Marker) -> Result<Duration> {
        let mut millis = 0.0;
        // SAFETY: the caller's promise, with the context bound.
        self.context.call(|driver| unsafe {
            driver.cuEventElapsedTime(&mut millis, event(start), event(end))
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        self.unload_retired();
        if let Some(Some(kernels)) = self.kernels.take() {
            // SAFETY: the context is bound, and every queue was drained by its last user.
            self.context.clean_up(|driver| unsafe { kernels.0.unload(driver) });
        }
    }
}
