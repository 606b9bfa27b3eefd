//! Opening and describing devices.

use crate::argument::{Owner, give, given, text};
use crate::status::{Status, c_string, guard, quietly};
use pitchline::{DeviceBuilder, DeviceId};
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;

/// A GPU or the CPU, with its pools.
pub struct Device {
    pub inner: pitchline::Device,
    name: CString,
    fallback_reason: Option<CString>,
}

/// A device's settings. A zero stands for the default.
#[repr(C)]
pub struct Options {
    /// The most device memory to hold, in bytes.
    pub device_limit: usize,
    /// The most pinned memory to hold, in bytes.
    pub pinned_limit: usize,
    /// The most threads that work on a copy, the calling one included.
    pub threads: usize,
    /// Launch no kernel.
    pub dma_only: bool,
}

/// What a device is. The strings live as long as its handle.
#[repr(C)]
pub struct DeviceInfo {
    /// The GPU's ordinal, or -1 for the CPU.
    pub ordinal: c_int,
    /// The GPU's memory in bytes, or 0.
    pub total_memory: usize,
    pub name: *const c_char,
    /// Why the CPU stands in for a GPU, or null.
    pub fallback_reason: *const c_char,
}

fn builder(options: Option<&Options>) -> DeviceBuilder {
    let builder = pitchline::Device::builder();
    let Some(options) = options else { return builder };
    let settings: [(_, fn(_, _) -> _); 3] = [
        (options.device_limit, DeviceBuilder::device_limit),
        (options.pinned_limit, DeviceBuilder::pinned_limit),
        (options.threads, DeviceBuilder::threads),
    ];
    let chosen = settings.into_iter().filter(|&(value, _)| value > 0);
    chosen.fold(builder.dma_only(options.dma_only), |builder, (value, set)| set(builder, value))
}

fn handle(inner: pitchline::Device) -> Box<Device> {
    let (name, fallback_reason) =
        (c_string(&inner.info().name), inner.fallback_reason().map(c_string));
    Box::new(Device { inner, name, fallback_reason })
}

fn ordinal(id: DeviceId) -> c_int {
    if let DeviceId::Cuda(ordinal) = id { ordinal as c_int } else { -1 }
}

/// Opens `cpu`, `cuda`, `cuda:N`, or `auto` for the first usable GPU or else the CPU.
///
/// A null `name` takes it from `PITCHLINE_DEVICE`, and falls back to the CPU. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_device_open(
    name: *const c_char,
    options: Option<&Options>,
    device: Option<&mut MaybeUninit<Box<Device>>>,
) -> Status {
    // SAFETY: the caller's promise.
    let open = || match unsafe { text(name) } {
        Some(name) => builder(options).named(&name),
        None => Ok(builder(options).auto()),
    };
    guard(|| give(device, || Ok(handle(open()?))))
}

/// Opens a GPU through a `CUcontext`, or through this thread's current one if that is null.
///
/// The context lives until `owner` is released, which makes no call of ours. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_device_adopt(
    context: *mut c_void,
    owner: Owner,
    options: Option<&Options>,
    device: Option<&mut MaybeUninit<Box<Device>>>,
) -> Status {
    // SAFETY: the caller's promise.
    let adopt = || unsafe { builder(options).context(context.cast(), owner) };
    guard(|| give(device, || Ok(handle(adopt()?))))
}

#[unsafe(no_mangle)]
pub extern "C" fn pitchline_device_info(
    device: Option<&Device>,
    info: Option<&mut MaybeUninit<DeviceInfo>>,
) -> Status {
    let describe = |Device { inner, name, fallback_reason }: &Device| DeviceInfo {
        ordinal: ordinal(inner.info().id),
        total_memory: inner.info().total_memory.unwrap_or(0),
        name: name.as_ptr(),
        fallback_reason: fallback_reason.as_ref().map_or(std::ptr::null(), |it| it.as_ptr()),
    };
    guard(|| give(info, || given(device, "device").map(describe)))
}

/// Compiles the kernels and sets up threads and staging, so that no copy has to.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_device_warm_up(device: Option<&Device>) -> Status {
    guard(|| Ok(given(device, "device")?.inner.warm_up()?))
}

/// Gives cached memory back. The driver first waits for all work on the GPU.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_device_trim(device: Option<&Device>) -> Status {
    guard(|| given(device, "device").map(|device| device.inner.trim()))
}

#[unsafe(no_mangle)]
pub extern "C" fn pitchline_device_free(device: Option<Box<Device>>) {
    quietly(|| drop(device));
}

/// The ordinal of the GPU whose device or managed memory `pointer` is in, or else -1.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_pointer_device(
    pointer: *const c_void,
    device: Option<&mut MaybeUninit<c_int>>,
) -> Status {
    guard(|| give(device, || Ok(ordinal(DeviceId::of_pointer(pointer)?))))
}
