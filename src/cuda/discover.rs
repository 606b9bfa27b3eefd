//! Finds the GPUs and asks what they are, without opening a context.

use crate::fork::Birth;
use crate::sys::{self, CUdevice, CUdevice_attribute as Attribute, CUuuid, Driver};
use crate::{Capabilities, DeviceId, DeviceInfo, Error, Result};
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

pub(super) fn driver() -> Result<&'static Driver> {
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

    pub fn with_handle(handle: CUdevice) -> Result<Self> {
        let count = count()?;
        let mut gpus = (0..count).map(Self::find);
        let found = gpus.find(|gpu| gpu.as_ref().map_or(true, |gpu| gpu.handle == handle));
        found.unwrap_or(Err(Error::NoSuchDevice { ordinal: handle as usize, count }))
    }

    pub fn id(&self) -> DeviceId {
        DeviceId::Cuda(self.ordinal)
    }

    pub fn info(&self) -> Result<DeviceInfo> {
        let (mut name, mut total, mut uuid) = ([0u8; 256], 0, CUuuid::default());
        // SAFETY: the pointers are to locals, and the name's capacity is its own.
        unsafe {
            self.driver.cuDeviceGetName(
                name.as_mut_ptr().cast(),
                name.len() as i32,
                self.handle,
            )?;
            self.driver.cuDeviceTotalMem_v2(&mut total, self.handle)?;
            self.driver.cuDeviceGetUuid_v2(&mut uuid, self.handle)?;
        }
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        let uuid = format!("{:032x}", u128::from_be_bytes(uuid.bytes.map(|byte| byte as u8)));
        let version = self.driver.version().unsigned_abs();
        Ok(DeviceInfo {
            id: self.id(),
            name: String::from_utf8_lossy(name).into(),
            uuid: Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &uuid[part]).join("-")),
            driver_version: Some((version / 1000, version % 1000 / 10)),
            total_memory: Some(total),
            copy_engines: self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?,
            capabilities: self.capabilities()?,
        })
    }

    fn capabilities(&self) -> Result<Capabilities> {
        use {Attribute as A, Capabilities as C};
        let has = |attribute| self.attribute(attribute).map(|value| value > 0);
        let managed = has(A::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)?;
        let maps = has(A::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)?
            && has(A::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)?;
        let registers = has(A::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?;
        let read_only = self.has_read_only_flag()?
            || has(A::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)?;
        let same_address = has(A::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)?;
        let engines = self.attribute(A::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?;
        let batches = self.driver.version() >= 12080
            && (self.driver.has("cuMemcpyBatchAsync_v2") || self.driver.has("cuMemcpyBatchAsync"));
        let all = [
            (C::UNIFIED_MEMORY, managed),
            (C::CONCURRENT_ACCESS | C::ADVICE, managed && self.is_concurrent()?),
            (C::MAPPING, maps),
            (C::TIMING, true),
            (C::REGISTRATION, registers),
            (C::READ_ONLY_REGISTRATION, registers && read_only),
            (C::REGISTERED_MAPPING, registers && maps && same_address),
            (C::POOLS, has(A::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?),
            (C::COPY_ENGINE, engines >= 1),
            (C::TWO_WAY_COPY, engines >= 2),
            (C::BATCH_COPY, batches),
            (C::INTEGRATED, has(A::CU_DEVICE_ATTRIBUTE_INTEGRATED)?),
        ];
        Ok(all.into_iter().filter_map(|(flags, has)| has.then_some(flags)).collect())
    }

    pub fn is_concurrent(&self) -> Result<bool> {
        Ok(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? > 0)
    }

    pub fn has_read_only_flag(&self) -> Result<bool> {
        Ok(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED)? > 0)
    }

    /// Peer access promises nothing unless both have unified addressing, and are of one generation.
    pub fn may_peer_with(&self, other: &Self) -> Result<bool> {
        let both =
            |attribute| Ok::<_, Error>([self.attribute(attribute)?, other.attribute(attribute)?]);
        let [ours, theirs] = both(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(ours == theirs && !both(Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)?.contains(&0))
    }

    pub fn max_pitch(&self) -> Result<usize> {
        self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH)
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
