//! Plays a program that has a wgpu device of its own.

use pitchline::wgpu::*;
use std::sync::{LazyLock, Mutex};

/// One of the best adapter, with default features but for timestamps, and with these limits.
pub fn device_with(required_limits: Limits) -> (Device, Queue) {
    static ADAPTER: LazyLock<Adapter> = LazyLock::new(|| {
        let flags = InstanceFlags::empty().with_env();
        let instance = Instance::new(InstanceDescriptor {
            flags,
            ..InstanceDescriptor::new_without_display_handle()
        });
        let options = RequestAdapterOptions {
            power_preference: PowerPreference::HighPerformance,
            ..Default::default()
        };
        pollster::block_on(instance.request_adapter(&options)).unwrap()
    });
    let required_features = ADAPTER.features() & Features::TIMESTAMP_QUERY;
    let wanted = DeviceDescriptor { required_features, required_limits, ..Default::default() };
    // NVIDIA's driver can hang if a device is closed while other tests run, so none ever is.
    static OPENED: Mutex<Vec<(Device, Queue)>> = Mutex::new(Vec::new());
    let mut opened = OPENED.lock().unwrap();
    opened.push(pollster::block_on(ADAPTER.request_device(&wanted)).unwrap());
    opened.last().unwrap().clone()
}

/// One that the tests share. Its bindings are small, so that copies are cut up.
pub fn plain_device() -> (Device, Queue) {
    static DEVICE: LazyLock<(Device, Queue)> = LazyLock::new(|| {
        device_with(Limits {
            max_storage_buffer_binding_size: 1 << 20,
            max_buffer_size: 3 << 29,
            ..Limits::default()
        })
    });
    DEVICE.clone()
}

pub fn adopt(
    builder: pitchline::DeviceBuilder,
    (device, queue): &(Device, Queue),
) -> pitchline::Result<pitchline::Device> {
    builder.wgpu_device(device, queue)
}
