//! Advice and prefetches, by the driver's newer calls or else its older ones.

use super::Cuda;
use super::context::present;
use super::discover::{Gpu, count};
use crate::sys::{
    CU_DEVICE_CPU, CU_DEVICE_INVALID, CUdevice, CUmem_advise as Call,
    CUmem_range_attribute as Attribute, CUmemLocation, CUmemLocationType, CUstream,
};
use crate::{Advice, Advised, DeviceId, Error, Result};

/// A device as the newer calls name it, and as the older ones do.
fn locate(device: DeviceId) -> Result<(CUmemLocation, CUdevice)> {
    let (type_, id, handle) = match device {
        DeviceId::Wgpu(_) => return Err(Error::NotCuda(device)),
        DeviceId::Cpu => (CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST, 0, CU_DEVICE_CPU),
        DeviceId::Cuda(ordinal) => {
            let handle = Gpu::find(ordinal)?.handle;
            (CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, ordinal as i32, handle)
        }
    };
    Ok((CUmemLocation { type_, id }, handle))
}

pub(super) fn takes_advice(device: DeviceId) -> Result<bool> {
    match device {
        DeviceId::Cpu => Ok(true),
        DeviceId::Cuda(ordinal) => Gpu::find(ordinal)?.is_concurrent(),
        DeviceId::Wgpu(_) => Ok(false),
    }
}

impl Cuda {
    pub(super) fn set_advice(
        &self,
        address: u64,
        len: usize,
        advice: Advice,
        set: bool,
    ) -> Result<()> {
        let calls = match advice {
            Advice::ReadMostly => {
                [Call::CU_MEM_ADVISE_UNSET_READ_MOSTLY, Call::CU_MEM_ADVISE_SET_READ_MOSTLY]
            }
            Advice::PreferredLocation(_) => [
                Call::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
                Call::CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
            ],
            Advice::AccessedBy(_) => {
                [Call::CU_MEM_ADVISE_UNSET_ACCESSED_BY, Call::CU_MEM_ADVISE_SET_ACCESSED_BY]
            }
        };
        let call = calls[usize::from(set)];
        let (location, handle) = locate(advice.device().unwrap_or(DeviceId::Cpu))?;
        // SAFETY: the context is bound, and advice changes no contents.
        self.context.call(|driver| unsafe {
            present(driver.cuMemAdvise_v2(address, len, call, location))
                .unwrap_or_else(|| driver.cuMemAdvise(address, len, call, handle))
        })
    }

    pub(super) fn clear_advice(&self, address: u64, len: usize) -> Result<()> {
        let unset = |advice| self.set_advice(address, len, advice, false);
        unset(Advice::ReadMostly)?;
        unset(Advice::PreferredLocation(DeviceId::Cpu))?;
        for device in (0..count()?).map(DeviceId::Cuda).chain([DeviceId::Cpu]) {
            if takes_advice(device)? {
                unset(Advice::AccessedBy(device))?;
            }
        }
        Ok(())
    }

    pub(super) fn read_advice(&self, address: u64, len: usize) -> Result<Advised> {
        let values = |attribute, count: usize| {
            let mut values = vec![CU_DEVICE_INVALID; count];
            let (start, capacity) = (values.as_mut_ptr().cast(), size_of_val(&*values));
            // SAFETY: the context is bound, and the capacity is the vector's.
            self.context.call(|driver| unsafe {
                driver.cuMemRangeGetAttribute(start, capacity, attribute, address, len)
            })?;
            Ok::<_, crate::Error>(values)
        };
        let devices = |attribute, count| -> Result<Vec<_>> {
            let named = values(attribute, count)?.into_iter().filter(|&it| it != CU_DEVICE_INVALID);
            let device = |handle| match handle {
                CU_DEVICE_CPU => Ok(DeviceId::Cpu),
                handle => Gpu::with_handle(handle).map(|gpu| gpu.id()),
            };
            named.map(device).collect()
        };
        Ok(Advised {
            read_mostly: values(Attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 1)? == [1],
            preferred_location: devices(Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, 1)?
                .pop(),
            accessed_by: devices(Attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, count()? + 1)?,
            last_prefetch: devices(Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, 1)?
                .pop(),
        })
    }

    /// # Safety
    /// As for `Backend::submit`.
    pub(super) unsafe fn prefetch(
        &self,
        stream: CUstream,
        address: u64,
        len: usize,
        to: DeviceId,
    ) -> Result<()> {
        let (location, handle) = locate(to)?;
        // SAFETY: the caller's promise, with the context bound.
        self.context.call(|driver| unsafe {
            present(driver.cuMemPrefetchAsync_v2(address, len, location, 0, stream))
                .unwrap_or_else(|| driver.cuMemPrefetchAsync(address, len, handle, stream))
        })
    }
}
