//! Getting each kind of memory from the driver, and giving it back.

use super::foreign::Pointer;
use super::{Cuda, failed_with};
use crate::backend::Place;
use crate::memory::Kind;
use crate::sys::{CU_MEM_ATTACH_GLOBAL, CUresult, HostAllocFlags, HostRegisterFlags};
use crate::{Capabilities, Error, Result};
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::Ordering::Relaxed;

fn unless_out_of_memory<T>(result: Result<T>) -> Result<Option<T>> {
    if failed_with(&result, CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
        Ok(None)
    } else {
        result.map(Some)
    }
}

impl Cuda {
    pub(super) fn free_bytes(&self) -> Result<usize> {
        let mut free = 0;
        // SAFETY: the context is bound, and the pointers are to locals.
        self.context.call(|driver| unsafe { driver.cuMemGetInfo_v2(&mut free, &mut 0) })?;
        Ok(free)
    }

    pub(super) fn get(&self, kind: Kind, bytes: usize) -> Result<Option<u64>> {
        // The driver would grant it, and the GPU could hang when it is touched.
        let discrete = !self.info.capabilities.contains(Capabilities::INTEGRATED);
        if kind == Kind::Managed && discrete && bytes > self.free_bytes()? {
            return Ok(None);
        }
        let (mut device, mut host) = (0, null_mut());
        let mut flags = HostAllocFlags::PORTABLE;
        flags.set(HostAllocFlags::DEVICE_MAP, self.means.mapped);
        flags.set(HostAllocFlags::WRITE_COMBINED, kind == Kind::WriteCombined);
        // SAFETY: the context is bound, and the pointers are to locals.
        let got = unless_out_of_memory(self.context.call(|driver| unsafe {
            match kind {
                Kind::Device => driver.cuMemAlloc_v2(&mut device, bytes).map(|()| device),
                Kind::Managed => driver
                    .cuMemAllocManaged(&mut device, bytes, CU_MEM_ATTACH_GLOBAL)
                    .map(|()| device),
                _ => driver
                    .cuMemHostAlloc(&mut host, bytes, flags.bits())
                    .map(|()| Place::host(host).allocation),
            }
        }))?;
        if let Some(address) = got.filter(|_| kind == Kind::WriteCombined) {
            let pointer = self.context.call(|driver| Pointer::at(driver, address));
            self.combined_apart.fetch_or(!pointer.is_ok_and(|it| it.on_device == address), Relaxed);
        }
        Ok(got)
    }

    /// # Safety
    /// As for `Backend::register`.
    pub(super) unsafe fn pin(&self, address: u64, bytes: usize, read_only: bool) -> Result<bool> {
        let mut flags = HostRegisterFlags::PORTABLE;
        flags.set(HostRegisterFlags::DEVICE_MAP, self.means.mapped);
        flags
            .set(HostRegisterFlags::READ_ONLY, read_only && self.context.gpu.has_read_only_flag()?);
        let start = with_exposed_provenance_mut(address as usize);
        // SAFETY: the caller's promise, with the context bound.
        let result = self
            .context
            .call(|driver| unsafe { driver.cuMemHostRegister_v2(start, bytes, flags.bits()) });
        if failed_with(&result, CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) {
            return Err(Error::AlreadyRegistered { address: address as usize, bytes });
        }
        unless_out_of_memory(result).map(|done| done.is_some())
    }

    /// # Safety
    /// As for `Backend::release`.
    pub(super) unsafe fn give_back(&self, kind: Kind, allocation: u64) {
        let host = with_exposed_provenance_mut(allocation as usize);
        // SAFETY: the caller's promise, with the context bound.
        self.context.clean_up(|driver| unsafe {
            match kind {
                Kind::Device | Kind::Managed => driver.cuMemFree_v2(allocation),
                Kind::Registered => driver.cuMemHostUnregister(host),
                _ => driver.cuMemFreeHost(host),
            }
        });
    }
}
