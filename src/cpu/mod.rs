//! The host as a device: heap memory, and work that is done when it is submitted.
#![allow(unsafe_code)]

use crate::backend::{ALIGNMENT, Backend, Op, Place, Queue};
use crate::plan::Means;
use crate::{DeviceId, DeviceInfo, Memory, Result, strided};
use std::alloc;
use std::sync::LazyLock;

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn info(&self) -> &DeviceInfo {
        static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| DeviceInfo {
            id: DeviceId::Cpu,
            name: std::env::consts::ARCH.into(),
            total_memory: None,
        });
        &INFO
    }

    fn means(&self) -> Means {
        Means { host: true, kernels: true, mapped: true, scratch: false, max_pitch: 0 }
    }

    fn load_kernels(&self) -> Result<bool> {
        Ok(true)
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, _: Memory, bytes: usize) -> Result<Option<u64>> {
        let Ok(layout) = alloc::Layout::from_size_align(bytes.max(1), ALIGNMENT) else {
            return Ok(None);
        };
        // SAFETY: the size is not 0.
        let start = unsafe { alloc::alloc(layout) };
        Ok((!start.is_null()).then(|| Place::host(start).allocation))
    }

    unsafe fn release(&self, _: Memory, allocation: u64, bytes: usize) {
        let start = std::ptr::with_exposed_provenance_mut(allocation as usize);
        // SAFETY: `allocate` returned this pointer, for this layout.
        unsafe {
            alloc::dealloc(start, alloc::Layout::from_size_align_unchecked(bytes.max(1), ALIGNMENT))
        }
    }

    fn create_queue(&self) -> Result<Queue> {
        Ok(Queue(0))
    }

    unsafe fn destroy_queue(&self, _: Queue) {}

    unsafe fn submit(&self, _: Queue, op: Op<'_>) -> Result<()> {
        match op {
            // SAFETY: the caller vouches for the memory, and all of it is the host's.
            Op::Dma { src, dst, walk } | Op::Kernel { src, dst, walk } => unsafe {
                strided::copy(src.pointer(0), dst.pointer(0), walk);
            },
            // SAFETY: as above.
            Op::Set { dst, len, byte } => unsafe { dst.pointer(0).write_bytes(byte, len) },
        }
        Ok(())
    }

    unsafe fn wait(&self, _: Queue) -> Result<()> {
        Ok(())
    }
}
