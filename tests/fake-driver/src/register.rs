//! Host memory that is pinned in place.

use crate::abi::*;
use crate::memory::{Allocation, Kind};
use std::ffi::{c_uint, c_void};

/// Whether the process may write the byte at `address`.
fn is_writable(address: u64) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    !maps.lines().any(|line| {
        let mut fields = line.split([' ', '-']);
        let [start, end] = [0; 2].map(|_| u64::from_str_radix(fields.next().unwrap(), 16).unwrap());
        (start..end).contains(&address) && !line.contains(" rw")
    })
}

export! {
    fn cuMemHostRegister_v2(state, address: *mut c_void, len: usize, flags: c_uint) {
        let (start, kind, level) = (address as u64, Kind::Registered, state.config.register);
        let (mapped, read_only) = (flags & CU_MEMHOSTREGISTER_DEVICEMAP != 0, flags & CU_MEMHOSTREGISTER_READ_ONLY != 0);
        state.require(level > usize::from(read_only), "this GPU cannot register that")?;
        state.require(!mapped || state.config.mapped != 0, "this GPU cannot map host memory")?;
        if state.last_within(start, len).is_some() {
            return Err(CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        } else if !read_only && !is_writable(start) {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE);
        }
        state.charge(kind, len)?;
        let (backing, kernels_reach) = (address as usize, mapped && level == 2);
        state.allocations.insert(start, Allocation { kind, start, len, backing, context: None, kernels_reach, pooled: false });
        Ok(())
    }

    fn cuMemHostUnregister(state, address: *mut c_void) {
        state.discharge(address as u64, |kind| kind == Kind::Registered).map(drop)
    }
}
