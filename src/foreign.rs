//! Memory that another library has allocated.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::engine::{Block, Engine, Fence, Foreign};
use crate::region::Region;
use crate::{Buffer, Device, DeviceId, Error, Layout, Memory, Pod, Result, cuda};
use std::sync::Mutex;

impl DeviceId {
    /// Whose memory an address is in. Managed memory counts as its GPU's. Pinned memory, and any
    /// address that the driver does not know, count as the CPU's.
    pub fn of_pointer<T>(pointer: *const T) -> Result<Self> {
        cuda::locate(pointer.addr() as u64)
    }
}

impl Device {
    /// A buffer over `len` elements that another library has allocated, with no copy: device or
    /// managed memory on a GPU, and any host memory on the CPU.
    ///
    /// `owner` is dropped after our last use of them, and also if this fails. That is where the buffer
    /// is dropped, or on one of our threads if work is still in flight, and never in a driver callback.
    ///
    /// # Safety
    /// The elements are initialised, and stay allocated until `owner` is dropped. Nothing else writes
    /// them, or reads them while we write, unless [`Stream::join`](crate::Stream::join) or
    /// [`Stream::lend`](crate::Stream::lend) orders it with our uses.
    pub unsafe fn adopt_raw<T: Pod>(
        &self,
        start: *mut T,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        unsafe { adopt(self.engine(), start, len, Box::new(owner), false, None) }
    }
}

/// # Safety
/// As for `Device::adopt_raw`, once `writer` has landed.
pub(crate) unsafe fn adopt<T: Pod>(
    engine: &Engine,
    start: *mut T,
    len: usize,
    owner: Box<dyn Send>,
    read_only: bool,
    writer: Option<&Fence>,
) -> Result<Buffer<T>> {
    let place =
        Place { memory: Memory::Device, ..Region::around(start, Layout::dense(&[len])?)?.place };
    check_alignment::<T>(start.addr())?;
    engine.check().and_then(|()| engine.check_pointers())?;
    let mut private = false;
    if let Some(gpu) = engine.cuda().ok().filter(|_| len > 0) {
        for at in [0, len * size_of::<T>() - 1] {
            private |= gpu.check_pointer(place.address(at as isize))?;
        }
    }
    let foreign = Foreign { _owner: Mutex::new(owner), private, read_only };
    // SAFETY: the caller's promise, and they are aligned.
    Ok(unsafe { Buffer::from_block(Block::foreign(engine, place, foreign, writer), len) })
}

pub(crate) fn check_alignment<T>(address: usize) -> Result<()> {
    let align = align_of::<T>();
    if address.is_multiple_of(align) { Ok(()) } else { Err(Error::Misaligned { address, align }) }
}
