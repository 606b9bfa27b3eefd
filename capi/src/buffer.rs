//! Memory.

use crate::argument::{Owner, give, given};
use crate::device::Device;
use crate::status::{Failure, Status, guard, quietly};
use pitchline::Layout;
use std::ffi::{CString, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Bytes in any kind of memory. Work on it follows its earlier uses by itself, on any stream.
pub struct Buffer {
    /// Exported tensors share it.
    pub bytes: Arc<pitchline::Buffer<u8>>,
    /// The layout and the type's name of an imported tensor, into which C's view points.
    pub tensor: Option<Box<(Layout, CString)>>,
}

impl Buffer {
    #[inline]
    pub fn new(bytes: impl Into<pitchline::Buffer<u8>>) -> Box<Self> {
        Box::new(Self { bytes: Arc::new(bytes.into()), tensor: None })
    }
}

/// A kind of memory. On the CPU, each is plain memory.
#[repr(C)]
pub enum Memory {
    Device = 0,
    /// Host memory that the GPU reaches directly.
    Pinned = 1,
    /// Memory that moves to whoever touches it.
    Managed = 2,
}

/// A buffer of zeros, in a `PitchlineMemory`.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_buffer_new(
    device: Option<&Device>,
    memory: c_int,
    bytes: usize,
    buffer: Option<&mut MaybeUninit<Box<Buffer>>>,
) -> Status {
    let make = || match &given(device, "device")?.inner {
        device if memory == Memory::Device as c_int => Ok(Buffer::new(device.zeros(bytes)?)),
        device if memory == Memory::Pinned as c_int => Ok(Buffer::new(device.pinned(bytes)?)),
        device if memory == Memory::Managed as c_int => Ok(Buffer::new(device.managed(bytes)?)),
        _ => Err(Failure(Status::BadArgument, format!("{memory} is no PitchlineMemory"))),
    };
    guard(|| give(buffer, make))
}

/// A buffer over another library's memory: device or managed memory on a GPU, and any on the CPU.
///
/// It stays allocated until `owner` is released. Nothing else writes it, or reads it while we write,
/// unless `pitchline_stream_join` orders that with our uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_buffer_adopt(
    device: Option<&Device>,
    start: *mut c_void,
    bytes: usize,
    owner: Owner,
    buffer: Option<&mut MaybeUninit<Box<Buffer>>>,
) -> Status {
    // SAFETY: the caller's promise.
    let adopt = |device: &Device| unsafe { device.inner.adopt_raw(start.cast(), bytes, owner) };
    guard(|| give(buffer, || Ok(Buffer::new(adopt(given(device, "device")?)?))))
}

/// Its size in bytes, or 0 for null.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_buffer_size(buffer: Option<&Buffer>) -> usize {
    buffer.map_or(0, |buffer| buffer.bytes.len())
}

/// Its address on its device, or null for null. `pitchline_stream_join` orders work on that with ours.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_buffer_address(buffer: Option<&Buffer>) -> *mut c_void {
    buffer.map_or(std::ptr::null_mut(), |buffer| buffer.bytes.as_ptr().cast())
}

/// Its address, if the host reaches it, once no stream writes it. With `write`, once none uses it.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_buffer_host(
    buffer: Option<&Buffer>,
    write: bool,
    address: Option<&mut MaybeUninit<*mut c_void>>,
) -> Status {
    let settled = || {
        let bytes = &given(buffer, "buffer")?.bytes;
        bytes.as_slice()?;
        if write {
            // Even a write of nothing waits for all readers.
            // SAFETY: no other call uses a buffer that is written.
            unsafe { bytes.view_mut_shared(Layout::dense(&[0])?) }?.zero()?;
        }
        Ok(bytes.as_ptr().cast())
    };
    guard(|| give(address, settled))
}

#[unsafe(no_mangle)]
pub extern "C" fn pitchline_buffer_free(buffer: Option<Box<Buffer>>) {
    quietly(|| drop(buffer));
}
