//! Buffers that stay mapped while the GPU uses them, which is what pinned memory is.
//!
//! wgpu's own mapping excludes the GPU, and ends when the device is lost. So the memory comes from its
//! hardware layer and stays ours, and wgpu gets an alias that owns nothing.

use super::memory::USAGES;
use wgpu::hal::{self, Device as _};
use wgpu::{BufferDescriptor, BufferUses};

/// Frees the memory when it is dropped, by when no work uses the alias.
pub(super) struct Mapped {
    pub address: u64,
    free: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.free.take().into_iter().for_each(|free| free());
    }
}

/// Memory that the host caches, and its alias. `None` if there is no more. `size` is above 0, and
/// within the device's limit.
pub(super) fn allocate(device: &wgpu::Device, size: u64) -> Option<(wgpu::Buffer, Mapped)> {
    // SAFETY: each alias is of the same buffer and size, and frees nothing that the original needs.
    unsafe {
        match device.adapter_info().backend {
            #[cfg(not(target_vendor = "apple"))]
            wgpu::Backend::Vulkan => through::<hal::api::Vulkan>(device, size, |buffer, _| {
                hal::vulkan::Buffer::from_raw_externally_owned(buffer.raw_handle(), Box::new(|| ()))
            }),
            #[cfg(target_vendor = "apple")]
            wgpu::Backend::Metal => through::<hal::api::Metal>(device, size, |buffer, _| {
                hal::metal::Device::buffer_from_raw(buffer.raw_handle().into())
            }),
            #[cfg(windows)]
            wgpu::Backend::Dx12 => through::<hal::api::Dx12>(device, size, |buffer, size| {
                hal::dx12::Device::buffer_from_raw(buffer.raw_resource().clone(), size, None)
            }),
            _ => None,
        }
    }
}

/// # Safety
/// `alias` gives another handle to a buffer of a size, and destroying that leaves the buffer whole.
unsafe fn through<A: hal::Api>(
    device: &wgpu::Device,
    size: u64,
    alias: impl FnOnce(&A::Buffer, u64) -> A::Buffer,
) -> Option<(wgpu::Buffer, Mapped)> {
    // With `MAP_WRITE`, it would be write-combined.
    let usage = BufferUses::MAP_READ
        | BufferUses::COPY_SRC
        | BufferUses::COPY_DST
        | BufferUses::STORAGE_READ_ONLY
        | BufferUses::STORAGE_READ_WRITE
        | BufferUses::VERTEX
        | BufferUses::INDEX
        | BufferUses::UNIFORM;
    let wanted = hal::BufferDescriptor {
        label: None,
        size,
        usage,
        memory_flags: hal::MemoryFlags::PREFER_COHERENT,
    };
    // SAFETY: the size is valid, and the buffer is this device's, which it keeps. It is destroyed once.
    // What is in it is never read before it is written.
    unsafe {
        let raw = device.as_hal::<A>()?;
        let (buffer, allocated) = raw.create_buffer(&wanted).ok()?;
        let Some(mapping) = raw.map_buffer(&buffer, 0..size).ok().filter(|it| it.is_coherent)
        else {
            raw.destroy_buffer(buffer);
            return None;
        };
        let seen = BufferDescriptor {
            label: Some("pitchline"),
            size,
            usage: USAGES,
            mapped_at_creation: false,
        };
        let (alias, device) =
            (device.create_buffer_from_hal::<A>(alias(&buffer, allocated), &seen), device.clone());
        let free = move || {
            if let Some(raw) = device.as_hal::<A>() {
                raw.unmap_buffer(&buffer);
                raw.destroy_buffer(buffer);
            }
        };
        Some((
            alias,
            Mapped {
                address: mapping.ptr.as_ptr().expose_provenance() as u64,
                free: Some(Box::new(free)),
            },
        ))
    }
}
