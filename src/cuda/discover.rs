//! Finds the GPUs and asks what they are, without opening a context.

use crate::fork::Birth;
use crate::plan::Means;
use crate::sys::{self, CUdevice, CUdevice_attribute as Attribute, Driver};
use crate::{DeviceId, DeviceInfo, Error, Result};
use std::sync::OnceLock;

pub(super) struct Gpu {
    pub driver: &'static Driver,
    pub handle: CUdevice,
    ordinal: usize,
}

/// When the driver was initialised.
static INITIALISED: OnceLock<Birth> = OnceLock::new();

/// Fails in a forked child, which must not call the driver.
pub(super) fn check_process() -> Result<()> {
    match INITIALISED.get() {
        Some(birth) if birth.is_inherited() => Err(Error::Forked),
        _ => Ok(()),
    }
}

fn driver() -> Result<&'static Driver> {
    check_process()?;
    let driver = sys::driver().map_err(Clone::clone)?;
    INITIALISED.get_or_init(Birth::now);
    Ok(driver)
}

/// The number of visible GPUs.
pub(crate) fn count() -> Result<usize> {
    let (driver, mut count) = (driver()?, 0);
    // SAFETY: the pointer is to a local.
    unsafe { driver.cuDeviceGetCount(&mut count) }?;
    Ok(count.try_into().unwrap_or(0))
}

pub(crate) fn enumerate() -> Result<Vec<DeviceInfo>> {
    (0..count()?).map(|ordinal| Gpu::find(ordinal)?.info()).collect()
}

impl Gpu {
    pub fn find(ordinal: usize) -> Result<Self> {
        let count = count()?;
        if ordinal >= count {
            return Err(Error::NoSuchDevice { ordinal, count });
        }
        let (driver, mut handle) = (driver()?, 0);
        // SAFETY: the pointer is to a local.
        unsafe { driver.cuDeviceGet(&mut handle, ordinal as i32) }?;
        Ok(Self { driver, handle, ordinal })
    }

    pub fn info(&self) -> Result<DeviceInfo> {
        let (mut name, mut total) = ([0u8; 256], 0);
        // SAFETY: the pointers are to locals, and the name's capacity is its own.
        unsafe {
            self.driver.cuDeviceGetName(
                name.as_mut_ptr().cast(),
                name.len() as i32,
                self.handle,
            )?;
            self.driver.cuDeviceTotalMem_v2(&mut total, self.handle)?;
        }
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(DeviceInfo {
            id: DeviceId::Cuda(self.ordinal),
            name: String::from_utf8_lossy(name).into(),
            total_memory: Some(total),
        })
    }

    pub fn means(&self) -> Result<Means> {
        Ok(Means {
            // With unified addressing, a kernel uses the host's own address.
            mapped: self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)? != 0
                && self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? != 0,
            ..Means::all(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH)?)
        })
    }

    pub fn multiprocessors(&self) -> Result<usize> {
        self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    }

    fn attribute(&self, attribute: Attribute) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { self.driver.cuDeviceGetAttribute(&mut value, attribute, self.handle) }?;
        Ok(value.try_into().unwrap_or(0))
    }
}
