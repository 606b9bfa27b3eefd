//! Initialisation and device queries.

use crate::abi::*;
use crate::state::{State, Status};
use std::ffi::{c_char, c_int, c_uint};

/// A copy of the fake in a folder named `stubs` plays the toolkit's stub.
#[cfg(unix)]
fn is_stub() -> bool {
    // SAFETY: `Dl_info` is plain data, and this function is in a loaded file, which has a name.
    let file = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(is_stub as *const _, &mut info);
        std::ffi::CStr::from_ptr(info.dli_fname)
    };
    file.to_string_lossy().contains("/stubs/")
}

impl State {
    pub fn check_device(&mut self, device: CUdevice) -> Status {
        self.require((device as usize) < self.config.gpus, "no such device")
    }
}

export! {
    fn cuInit(state, flags: c_uint) {
        state.require(flags == 0, "flags must be 0")?;
        #[cfg(unix)]
        if is_stub() {
            return Err(CUresult::CUDA_ERROR_STUB_LIBRARY);
        }
        if state.config.init != 0 {
            return Err(CUresult(state.config.init as c_uint));
        }
        if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty()) {
            return Err(CUresult::CUDA_ERROR_NO_DEVICE);
        }
        state.process = Some(std::process::id());
        Ok(())
    }

    fn cuDriverGetVersion(state, version: *mut c_int) {
        *version = state.config.version as c_int;
        Ok(())
    }

    fn cuDeviceGetCount(state, count: *mut c_int) {
        *count = state.config.gpus as c_int;
        Ok(())
    }

    fn cuDeviceGet(state, device: *mut CUdevice, ordinal: c_int) {
        state.check_device(ordinal).map(|()| *device = ordinal)
    }

    fn cuDeviceGetName(state, name: *mut c_char, capacity: c_int, device: CUdevice) {
        state.check_device(device)?;
        let text = format!("Fake GPU {device}\0");
        state.require(text.len() as c_int <= capacity, "no room for the name")?;
        name.copy_from(text.as_ptr().cast(), text.len());
        Ok(())
    }

    fn cuDeviceGetUuid_v2(state, uuid: *mut CUuuid, device: CUdevice) {
        state.check_device(device)?;
        (*uuid).bytes = std::array::from_fn(|i| (0x11 * i as u8).wrapping_add(device as u8) as c_char);
        Ok(())
    }

    fn cuDeviceTotalMem_v2(state, bytes: *mut usize, device: CUdevice) {
        state.check_device(device).map(|()| *bytes = state.config.memory)
    }

    fn cuDeviceGetAttribute(state, value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice) {
        state.check_device(device)?;
        let known = match attribute {
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH => Some(state.config.max_pitch),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => Some(16),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | CUdevice_attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING => Some(state.config.mapped),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED => Some(state.config.integrated),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => Some(3),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => Some(9),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
            | CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => Some(1),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => Some(state.config.concurrent),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED => Some(state.config.register.min(1)),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
            | CUdevice_attribute::CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED => Some(state.config.register / 2),
            CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES => Some(0),
            _ => None,
        };
        *value = state.expect(known, "unknown attribute")? as c_int;
        Ok(())
    }
}
