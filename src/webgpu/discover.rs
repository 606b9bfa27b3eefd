//! Finding adapters, and opening each once.

use super::Wgpu;
use super::gpu::Gpu;
use crate::fork::Birth;
use crate::{Capabilities, DeviceId, DeviceInfo, Error, Result, lock};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};
use wgpu::{Adapter, AdapterInfo, Backends, Device, DeviceType, Features, Queue};

type Adapters = [(Adapter, Mutex<Opened>)];

#[derive(Default)]
struct Opened {
    /// It stays until it is lost. NVIDIA's Vulkan driver can hang if a device is closed while another
    /// thread calls it.
    device: Option<(Device, Queue)>,
    /// What we keep on it, while anyone has it open.
    gpu: Weak<Gpu>,
}

fn adapters() -> Result<&'static Adapters> {
    static BIRTH: OnceLock<Birth> = OnceLock::new();
    static ALL: LazyLock<Box<Adapters>> = LazyLock::new(|| {
        let (backends, flags) = (Backends::PRIMARY, wgpu::InstanceFlags::empty());
        let settings = wgpu::InstanceDescriptor {
            backends,
            flags,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        let instance = wgpu::Instance::new(settings.with_env());
        let mut all = pollster::block_on(instance.enumerate_adapters(backends));
        all.sort_by_key(|adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        });
        all.into_iter().map(|adapter| (adapter, Mutex::default())).collect()
    });
    if BIRTH.get_or_init(Birth::now).is_inherited() { Err(Error::Forked) } else { Ok(&ALL) }
}

fn describe(ordinal: usize, adapter: &AdapterInfo, features: Features) -> DeviceInfo {
    let mut capabilities = Capabilities::MAPPING;
    capabilities.set(
        Capabilities::INTEGRATED,
        matches!(adapter.device_type, DeviceType::IntegratedGpu | DeviceType::Cpu),
    );
    capabilities.set(Capabilities::TIMING, features.contains(Features::TIMESTAMP_QUERY));
    DeviceInfo {
        id: DeviceId::Wgpu(ordinal),
        name: format!("{}, {:?}", adapter.name, adapter.backend),
        uuid: None,
        driver_version: None,
        total_memory: None,
        copy_engines: 0,
        capabilities,
    }
}

pub(crate) fn enumerate() -> Result<Vec<DeviceInfo>> {
    let all = adapters()?.iter().enumerate();
    Ok(all.map(|(ordinal, (it, _))| describe(ordinal, &it.get_info(), it.features())).collect())
}

pub(crate) fn open(ordinal: usize) -> Result<Wgpu> {
    let all = adapters()?;
    let (adapter, open) =
        all.get(ordinal).ok_or(Error::NoSuchAdapter { ordinal, count: all.len() })?;
    // Dropped after the lock, since closing a device runs the user's callbacks.
    let _lost;
    let mut open = lock(open);
    if let Some(gpu) = open.gpu.upgrade().filter(|gpu| gpu.check().is_ok()) {
        return Ok(Wgpu(gpu));
    }
    let info = describe(ordinal, &adapter.get_info(), adapter.features());
    let kept = open.device.as_ref().map(|(device, queue)| Gpu::new(device, queue, info.clone()));
    let gpu = Arc::new(match kept {
        None | Some(Err(Error::DeviceLost(_))) => {
            _lost = open.device.take();
            let (device, queue) = open.device.insert(request(adapter, &info)?);
            Gpu::new(device, queue, info)?
        }
        Some(kept) => kept?,
    });
    open.gpu = Arc::downgrade(&gpu);
    Ok(Wgpu(gpu))
}

fn request(adapter: &Adapter, info: &DeviceInfo) -> Result<(Device, Queue)> {
    let mut wanted = Features::TIMESTAMP_QUERY;
    wanted.set(
        Features::MAPPABLE_PRIMARY_BUFFERS,
        info.capabilities.contains(Capabilities::INTEGRATED),
    );
    let request = adapter.request_device(&wgpu::DeviceDescriptor {
        label: Some("pitchline"),
        required_features: adapter.features() & wanted,
        required_limits: adapter.limits(),
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    });
    pollster::block_on(request).map_err(|error| Error::Wgpu(error.to_string()))
}

/// If no adapter opens, the error is that of the first.
pub(crate) fn open_hardware() -> Result<Wgpu> {
    let hardware =
        adapters()?.iter().filter(|(it, _)| it.get_info().device_type != DeviceType::Cpu);
    let none = || Err(Error::Wgpu("no adapter is hardware; name a software one as wgpu:N".into()));
    let mut tries = (0..hardware.count()).map(open);
    tries.next().unwrap_or_else(none).or_else(|error| tries.find_map(Result::ok).ok_or(error))
}

pub(crate) fn adopt(device: &Device, queue: &Queue) -> Result<Wgpu> {
    let info = describe(0, &device.adapter_info(), device.features());
    Gpu::new(device, queue, info).map(|gpu| Wgpu(Arc::new(gpu)))
}
