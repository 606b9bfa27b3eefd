//! Managed memory, and the advice on its pages.

use crate::abi::*;
use crate::memory::Kind;
use crate::state::{State, Status};
use std::collections::BTreeSet;
use std::ffi::{c_uint, c_void};

const PAGE: u64 = 4096;

#[derive(Clone, Default)]
pub struct Page {
    read_mostly: bool,
    preferred: Option<CUdevice>,
    accessed_by: BTreeSet<CUdevice>,
    prefetched: Option<CUdevice>,
}

impl State {
    /// The start of each page that has a part of this range.
    fn pages_of(&mut self, address: u64, len: usize) -> Status<impl Iterator<Item = u64> + use<>> {
        self.healthy()?;
        let found = self.allocation_at(address).filter(|it| it.kind == Kind::Managed && len > 0);
        self.expect(found.and_then(|it| it.resolve(address, len)), "not a managed range")?;
        Ok((address - address % PAGE..address + len as u64).step_by(PAGE as usize))
    }

    /// Counts a call in its older form, which names the device like this.
    fn by_handle(&mut self, device: CUdevice) -> Status<CUdevice> {
        self.ledger.hints[0] += 1;
        if device == CU_DEVICE_CPU { Ok(()) } else { self.check_device(device) }.map(|()| device)
    }

    /// The same for the newer form, which an older driver lacks.
    fn by_location(&mut self, location: CUmemLocation) -> Status<CUdevice> {
        if self.config.version < 12020 {
            return Err(CUresult::CUDA_ERROR_NOT_FOUND);
        }
        self.ledger.hints[1] += 1;
        if location.type_ == CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST {
            return Ok(CU_DEVICE_CPU);
        }
        self.require(
            location.type_ == CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            "bad location",
        )?;
        self.check_device(location.id).map(|()| location.id)
    }

    fn advise(
        &mut self,
        address: u64,
        len: usize,
        advice: CUmem_advise,
        device: CUdevice,
    ) -> Status {
        for page in self.pages_of(address, len)? {
            let page = self.pages.entry(page).or_default();
            match advice {
                CUmem_advise::CU_MEM_ADVISE_SET_READ_MOSTLY => page.read_mostly = true,
                CUmem_advise::CU_MEM_ADVISE_UNSET_READ_MOSTLY => page.read_mostly = false,
                CUmem_advise::CU_MEM_ADVISE_SET_PREFERRED_LOCATION => page.preferred = Some(device),
                CUmem_advise::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => page.preferred = None,
                CUmem_advise::CU_MEM_ADVISE_SET_ACCESSED_BY => page.accessed_by.extend([device]),
                CUmem_advise::CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
                    page.accessed_by.retain(|&it| it != device)
                }
                _ => return self.require(false, "unknown advice"),
            }
        }
        Ok(())
    }

    fn prefetch(&mut self, address: u64, len: usize, device: CUdevice, stream: CUstream) -> Status {
        for page in self.pages_of(address, len)? {
            self.pages.entry(page).or_default().prefetched = Some(device);
        }
        self.enqueue(stream, |_| ())
    }
}

export! {
    fn cuMemAllocManaged(state, address: *mut CUdeviceptr, bytes: usize, flags: c_uint) {
        state.require(flags == CU_MEM_ATTACH_GLOBAL, "only global attachment is played")?;
        state.require(state.config.concurrent != 0, "the host's touch could fault")?;
        let fits = bytes <= state.config.memory - state.ledger.device_bytes;
        state.require(fits || state.config.integrated != 0, "more than is free could hang the GPU")?;
        state.allocate(Kind::Managed, bytes, true).map(|start| *address = start)
    }

    fn cuMemAdvise(state, address: CUdeviceptr, bytes: usize, advice: CUmem_advise, device: CUdevice) {
        state.by_handle(device).and_then(|device| state.advise(address, bytes, advice, device))
    }

    fn cuMemAdvise_v2(state, address: CUdeviceptr, bytes: usize, advice: CUmem_advise, location: CUmemLocation) {
        state.by_location(location).and_then(|device| state.advise(address, bytes, advice, device))
    }

    fn cuMemPrefetchAsync(state, address: CUdeviceptr, bytes: usize, device: CUdevice, stream: CUstream) {
        state.by_handle(device).and_then(|device| state.prefetch(address, bytes, device, stream))
    }

    fn cuMemPrefetchAsync_v2(state, address: CUdeviceptr, bytes: usize, location: CUmemLocation, flags: c_uint, stream: CUstream) {
        state.require(flags == 0, "flags must be 0")?;
        state.by_location(location).and_then(|device| state.prefetch(address, bytes, device, stream))
    }

    fn cuMemRangeGetAttribute(state, values: *mut c_void, capacity: usize, attribute: CUmem_range_attribute, address: CUdeviceptr, bytes: usize) {
        let many = attribute == CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
        state.require(capacity == 4 || (many && capacity > 0 && capacity.is_multiple_of(4)), "bad capacity")?;
        let of_page = |page: Page| match attribute {
            CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => page.read_mostly.then_some(1).into_iter().collect(),
            CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => page.preferred.into_iter().collect(),
            CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => page.accessed_by,
            _ => page.prefetched.into_iter().collect(),
        };
        let pages = state.pages_of(address, bytes)?.map(|page| state.pages.get(&page).cloned().unwrap_or_default());
        let mut common = pages.map(of_page).reduce(|all, page| &all & &page).unwrap().into_iter();
        let none = if attribute == CUmem_range_attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY { 0 } else { CU_DEVICE_INVALID };
        std::slice::from_raw_parts_mut(values.cast(), capacity / 4).fill_with(|| common.next().unwrap_or(none));
        Ok(())
    }
}
