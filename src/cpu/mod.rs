//! The host as a device: heap memory, and work that is done when it is submitted.
#![allow(unsafe_code)]

pub(crate) mod heap;

use crate::backend::{Backend, Domain, Marker, Op, Queue};
use crate::memory::Kind;
use crate::plan::Means;
use crate::strided::Copier;
use crate::{Capabilities, DeviceId, DeviceInfo, Result, lock};
use std::ptr::with_exposed_provenance_mut;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub(crate) struct Cpu(pub Copier);

/// A marker is the address of the time at which it was recorded.
fn time(marker: Marker) -> *mut Mutex<Instant> {
    with_exposed_provenance_mut(marker.0)
}

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| DeviceInfo {
            id: DeviceId::Cpu,
            name: std::env::consts::ARCH.into(),
            uuid: None,
            driver_version: None,
            total_memory: None,
            copy_engines: 0,
            capabilities: Capabilities::UNIFIED_MEMORY
                | Capabilities::CONCURRENT_ACCESS
                | Capabilities::MAPPING
                | Capabilities::REGISTRATION
                | Capabilities::READ_ONLY_REGISTRATION
                | Capabilities::REGISTERED_MAPPING
                | Capabilities::INTEGRATED
                | Capabilities::TIMING,
        });
        &INFO
    }

    fn domain(&self) -> Domain {
        Domain(0)
    }

    fn means(&self) -> Means {
        Means { host: true, ..Means::all(0) }
    }

    fn load_kernels(&self) -> Result<bool> {
        Ok(true)
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, _: Kind, bytes: usize) -> Result<Option<u64>> {
        Ok(heap::allocate(bytes))
    }

    unsafe fn release(&self, kind: Kind, allocation: u64, bytes: usize) {
        if kind != Kind::Registered {
            // SAFETY: the caller's promise.
            unsafe { heap::release(allocation, bytes) }
        }
    }

    fn create_queue(&self, _: u8) -> Result<Queue> {
        Ok(Queue::HOST)
    }

    unsafe fn destroy_queue(&self, _: Queue) {}

    unsafe fn submit(&self, _: Queue, op: Op<'_>) -> Result<()> {
        match op {
            // SAFETY: the caller vouches for the memory, and all of it is the host's.
            Op::Dma { src, dst, walk } | Op::Kernel { src, dst, walk } => unsafe {
                self.0.copy(src.pointer(0), dst.pointer(0), walk, None);
            },
            // SAFETY: as above.
            Op::Set { dst, len, byte } => unsafe { self.0.set(dst.pointer(0), len, byte) },
            // SAFETY: the caller vouches for the marker.
            Op::Record(marker) => *lock(unsafe { &*time(marker) }) = Instant::now(),
            Op::Prefetch { .. } => {}
            Op::Await(_) | Op::Spans(_) | Op::Table { .. } => {
                unreachable!("only work that outlasts its submission is fed this way")
            }
        }
        Ok(())
    }

    unsafe fn wait(&self, _: Queue) -> Result<()> {
        Ok(())
    }

    fn create_marker(&self, _: bool) -> Result<Marker> {
        Ok(Marker(Box::into_raw(Box::new(Mutex::new(Instant::now()))).expose_provenance()))
    }

    unsafe fn destroy_marker(&self, marker: Marker) {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(time(marker)) });
    }

    unsafe fn poll(&self, _: Marker) -> Option<Result<()>> {
        Some(Ok(()))
    }

    unsafe fn elapsed(&self, start: Marker, end: Marker) -> Result<Duration> {
        // SAFETY: the caller's promise.
        let [start, end] = [start, end].map(|marker| *lock(unsafe { &*time(marker) }));
        Ok(end.saturating_duration_since(start))
    }
}
