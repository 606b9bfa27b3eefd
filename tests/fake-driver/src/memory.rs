//! Device and pinned allocations.

use crate::abi::*;
use crate::state::{State, Status};
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::{c_uint, c_void};
use std::ops::Range;

const FRESH: u8 = 0xCD;
const FREED: u8 = 0xDD;
/// Above any address that the host can map.
const DEVICE_SPACE: u64 = 1 << 62;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub len: usize,
    /// Where the bytes really are.
    pub backing: usize,
    /// Pinned memory belongs to every context.
    pub context: Option<usize>,
    pub kernels_reach: bool,
}

impl Allocation {
    /// The real address of a range, if that is inside.
    pub fn resolve(&self, address: u64, len: usize) -> Option<usize> {
        let offset = address.checked_sub(self.start)? as usize;
        (offset.checked_add(len)? <= self.len).then(|| self.backing + offset)
    }
}

pub fn find(allocations: &BTreeMap<u64, Allocation>, address: u64) -> Option<Allocation> {
    let (_, &allocation) = allocations.range(..=address).next_back()?;
    allocation.resolve(address, 1).map(|_| allocation)
}

fn layout(len: usize) -> Layout {
    Layout::from_size_align(len, 512).unwrap()
}

impl State {
    /// The allocation that holds `address`.
    pub fn allocation_at(&self, address: u64) -> Option<Allocation> {
        find(&self.allocations, address)
    }

    /// The real address of a range of the current context's device memory.
    pub fn device_range(&mut self, address: u64, len: usize) -> Status<usize> {
        let context = Some(self.current()?);
        let allocation = self.allocation_at(address).filter(|found| found.context == context);
        self.expect(allocation.and_then(|found| found.resolve(address, len)), "bad device range")
    }

    /// Checks a range of host memory, as far as the fake knows it.
    pub fn host_range(&mut self, address: *const c_void, len: usize) -> Status<usize> {
        let address = address as u64;
        // Like the real driver, it refuses a range that is partly registered.
        let (start, end) = (address as usize, address as usize + len);
        let Range { start: first, end: last } = self.registered;
        if start < last && first < end && (start < first || last < end) {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE);
        }
        let inside =
            self.allocation_at(address).is_none_or(|found| found.resolve(address, len).is_some());
        self.require(inside && (1..DEVICE_SPACE).contains(&address), "bad host range")?;
        Ok(address as usize)
    }

    fn allocate(&mut self, len: usize, device: bool, kernels_reach: bool) -> Status<u64> {
        let context = self.healthy()?;
        self.require(len > 0, "empty allocation")?;
        let ledger = &mut self.ledger;
        let (held, peak, most) = if device {
            (&mut ledger.device_bytes, &mut ledger.peak_device_bytes, self.config.memory)
        } else {
            (&mut ledger.pinned_bytes, &mut ledger.peak_pinned_bytes, self.config.pinnable)
        };
        if len > most - *held {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        }
        *held += len;
        *peak = (*peak).max(*held);
        ledger.allocations += 1;
        // SAFETY: the size is not 0, and the new memory is ours.
        let backing = unsafe {
            let backing = alloc::alloc(layout(len));
            assert!(!backing.is_null(), "the host cannot back {len} bytes");
            backing.write_bytes(FRESH, len);
            backing as usize
        };
        let start =
            if device { DEVICE_SPACE + ((self.new_handle() as u64) << 28) } else { backing as u64 };
        let context = device.then_some(context);
        self.allocations.insert(start, Allocation { start, len, backing, context, kernels_reach });
        Ok(start)
    }

    fn free(&mut self, start: u64, device: bool) -> Status {
        // The real driver waits for the whole GPU.
        self.run_all()?;
        let context = device.then_some(self.current()?);
        let allocation = self.allocations.remove(&start).filter(|found| found.context == context);
        let Allocation { len, backing, .. } = self.expect(allocation, "not allocated here")?;
        *(if device { &mut self.ledger.device_bytes } else { &mut self.ledger.pinned_bytes }) -=
            len;
        // SAFETY: this is what `allocate` got, and no work is left to use it.
        unsafe {
            (backing as *mut u8).write_bytes(FREED, len);
            alloc::dealloc(std::hint::black_box(backing as *mut u8), layout(len));
        }
        Ok(())
    }
}

export! {
    fn cuMemAlloc_v2(state, address: *mut CUdeviceptr, bytes: usize) {
        state.allocate(bytes, true, true).map(|start| *address = start)
    }

    fn cuMemFree_v2(state, address: CUdeviceptr) {
        state.free(address, true)
    }

    fn cuMemHostAlloc(state, address: *mut *mut c_void, bytes: usize, flags: c_uint) {
        let mapped = flags & CU_MEMHOSTALLOC_DEVICEMAP != 0;
        state.require(!mapped || state.config.mapped != 0, "this GPU cannot map host memory")?;
        state.allocate(bytes, false, mapped).map(|start| *address = start as *mut c_void)
    }

    fn cuMemHostRegister_v2(state, address: *mut c_void, bytes: usize, flags: c_uint) {
        state.require(state.registered.is_empty() && flags == 0, "one plain range is played")?;
        state.registered = address as usize..address as usize + bytes;
        Ok(())
    }

    fn cuMemHostUnregister(state, address: *mut c_void) {
        state.run_all()?;
        let range = std::mem::take(&mut state.registered);
        state.require(range.start == address as usize, "not registered")
    }

    fn cuPointerGetAttributes(state, count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, address: CUdeviceptr) {
        let played = count == 1 && *attributes == CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
        state.require(played, "only the memory type is played")?;
        *(*values).cast() = match state.allocation_at(address) {
            Some(Allocation { context: Some(_), .. }) => CUmemorytype::CU_MEMORYTYPE_DEVICE,
            None if !state.registered.contains(&(address as usize)) => CUmemorytype(0),
            _ => CUmemorytype::CU_MEMORYTYPE_HOST,
        };
        Ok(())
    }

    fn cuMemFreeHost(state, address: *mut c_void) {
        state.free(address as u64, false)
    }
}
