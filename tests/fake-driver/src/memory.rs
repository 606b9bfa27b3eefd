//! Device, managed and pinned allocations.

use crate::abi::*;
use crate::state::{State, Status};
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::{c_uint, c_void};

const FRESH: u8 = 0xCD;
const FREED: u8 = 0xDD;
/// Above any address that the host can map.
const DEVICE_SPACE: u64 = 1 << 62;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Managed,
    Pinned { write_combined: bool },
    Registered,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub kind: Kind,
    pub start: u64,
    pub len: usize,
    /// Where the bytes really are.
    pub backing: usize,
    /// Only device memory belongs to one context.
    pub context: Option<usize>,
    pub kernels_reach: bool,
    /// It is from a stream-ordered pool, which shows no context and ignores peer access.
    pub pooled: bool,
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
    Layout::from_size_align(len, 4096).unwrap()
}

impl State {
    /// The allocation that holds `address`.
    pub fn allocation_at(&self, address: u64) -> Option<Allocation> {
        find(&self.allocations, address)
    }

    /// The real address of a range of device or managed memory that the current context reaches.
    pub fn device_range(&mut self, address: u64, len: usize) -> Status<usize> {
        let context = self.current()?;
        let found = self
            .allocation_at(address)
            .filter(|it| matches!(it.kind, Kind::Device | Kind::Managed));
        let allocation = found.filter(|found| self.reach(context, found));
        self.expect(allocation.and_then(|found| found.resolve(address, len)), "bad device range")
    }

    /// Checks a range of host memory, as far as the fake knows it.
    pub fn host_range(&mut self, address: *const c_void, len: usize) -> Status<usize> {
        let address = address as u64;
        // Like the real driver, it refuses a range that is partly registered.
        let last = self.last_within(address, len).filter(|found| found.kind == Kind::Registered);
        let first = self.allocation_at(address).filter(|found| found.kind == Kind::Registered);
        if last.or(first).is_some_and(|found| found.resolve(address, len).is_none()) {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE);
        }
        let inside =
            self.allocation_at(address).is_none_or(|found| found.resolve(address, len).is_some());
        self.require(inside && (1..DEVICE_SPACE).contains(&address), "bad host range")?;
        Ok(address as usize)
    }

    /// The last allocation that has a part of this range.
    pub fn last_within(&self, address: u64, len: usize) -> Option<Allocation> {
        let (_, &last) = self.allocations.range(..address + len as u64).next_back()?;
        (address < last.start + last.len as u64).then_some(last)
    }

    /// Enters memory in the ledger, if there is room for it.
    pub fn charge(&mut self, kind: Kind, len: usize) -> Status {
        self.healthy()?;
        self.require(len > 0, "empty allocation")?;
        let ledger = &mut self.ledger;
        let (held, peak, most) = match kind {
            Kind::Device | Kind::Managed => {
                (&mut ledger.device_bytes, &mut ledger.peak_device_bytes, self.config.memory)
            }
            _ => (&mut ledger.pinned_bytes, &mut ledger.peak_pinned_bytes, self.config.pinnable),
        };
        if len > most - *held {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        }
        *held += len;
        *peak = (*peak).max(*held);
        ledger.allocations += 1;
        ledger.write_combined_bytes +=
            if kind == (Kind::Pinned { write_combined: true }) { len } else { 0 };
        Ok(())
    }

    /// Takes an allocation that `is_right` out of the ledger, once the whole GPU is idle.
    pub fn discharge(&mut self, start: u64, is_right: fn(Kind) -> bool) -> Status<Allocation> {
        self.run_all()?;
        let context = self.current()?;
        let ours = |found: &Allocation| {
            is_right(found.kind) && found.context.is_none_or(|it| it == context)
        };
        let allocation = self.allocations.remove(&start).filter(ours);
        let allocation @ Allocation { kind, len, .. } =
            self.expect(allocation, "not allocated here")?;
        match kind {
            Kind::Device | Kind::Managed => self.ledger.device_bytes -= len,
            _ => self.ledger.pinned_bytes -= len,
        }
        self.ledger.write_combined_bytes -=
            if kind == (Kind::Pinned { write_combined: true }) { len } else { 0 };
        Ok(allocation)
    }

    pub fn allocate(&mut self, kind: Kind, len: usize, kernels_reach: bool) -> Status<u64> {
        self.charge(kind, len)?;
        let (context, device) = (self.current()?, kind == Kind::Device);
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
        self.allocations.insert(
            start,
            Allocation { kind, start, len, backing, context, kernels_reach, pooled: false },
        );
        Ok(start)
    }

    fn free(&mut self, start: u64, is_right: fn(Kind) -> bool) -> Status {
        let Allocation { len, backing, .. } = self.discharge(start, is_right)?;
        self.pages.retain(|&page, _| !(start..start + len as u64).contains(&page));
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
        state.allocate(Kind::Device, bytes, true).map(|start| *address = start)
    }

    fn cuMemAllocAsync(state, address: *mut CUdeviceptr, bytes: usize, _stream: CUstream) {
        *address = state.allocate(Kind::Device, bytes, true)?;
        state.allocations.get_mut(&*address).unwrap().pooled = true;
        Ok(())
    }

    fn cuMemFree_v2(state, address: CUdeviceptr) {
        state.free(address, |kind| matches!(kind, Kind::Device | Kind::Managed))
    }

    fn cuMemHostAlloc(state, address: *mut *mut c_void, bytes: usize, flags: c_uint) {
        let mapped = flags & CU_MEMHOSTALLOC_DEVICEMAP != 0;
        state.require(!mapped || state.config.mapped != 0, "this GPU cannot map host memory")?;
        let write_combined = flags & CU_MEMHOSTALLOC_WRITECOMBINED != 0;
        let kernels_reach = mapped && (!write_combined || state.config.register == 2);
        state.allocate(Kind::Pinned { write_combined }, bytes, kernels_reach).map(|start| *address = start as *mut c_void)
    }

    fn cuMemGetInfo_v2(state, available: *mut usize, total: *mut usize) {
        state.healthy()?;
        (*available, *total) = (state.config.memory - state.ledger.device_bytes, state.config.memory);
        Ok(())
    }

    fn cuPointerGetAttributes(state, count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, address: CUdeviceptr) {
        use CUpointer_attribute as Name;
        let found = state.allocation_at(address);
        let context = found.and_then(|it| it.context);
        (0..count as usize).try_for_each(|i| {
            let value = *values.add(i);
            match *attributes.add(i) {
                Name::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => *value.cast() = match found.map(|it| it.kind) {
                    Some(Kind::Device | Kind::Managed) => CUmemorytype::CU_MEMORYTYPE_DEVICE,
                    None => CUmemorytype(0),
                    _ => CUmemorytype::CU_MEMORYTYPE_HOST,
                },
                Name::CU_POINTER_ATTRIBUTE_CONTEXT => *value.cast() = context.filter(|_| !found.unwrap().pooled).unwrap_or(0),
                Name::CU_POINTER_ATTRIBUTE_IS_MANAGED => *value.cast() = u32::from(found.is_some_and(|it| it.kind == Kind::Managed)),
                Name::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => *value.cast() = context.map_or(0, |it| state.devices[&it]),
                Name::CU_POINTER_ATTRIBUTE_BUFFER_ID => *value.cast() = found.map_or(0, |it| it.start),
                Name::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => {
                    state.current()?;
                    *value.cast() = found.map_or(0, |it| if it.kernels_reach { address } else { !address });
                }
                _ => return state.require(false, "this attribute is not played"),
            }
            Ok(())
        })
    }

    fn cuMemFreeHost(state, address: *mut c_void) {
        state.free(address as u64, |kind| matches!(kind, Kind::Pinned { .. }))
    }
}
