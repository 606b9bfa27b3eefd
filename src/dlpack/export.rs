//! A buffer as another library's tensor.

use super::{bad, data_type};
use crate::order::Access;
use crate::shutdown::Ending;
use crate::{Buffer, DType, DeviceId, Error, Layout, Memory, Result};
use dlpark::ffi::DLDevice;
use dlpark::metadata::Dynamic;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use std::sync::Arc;
use std::time::Duration;

/// A tensor of the elements that `layout` selects in `bytes`. A typed buffer becomes bytes through
/// [`DynBuffer`](crate::DynBuffer).
///
/// `stream`, the consumer's, follows all our uses so far. Memory on the host, mapped and pinned
/// included, is a CPU tensor, for which those uses are waited for. Managed memory is its GPU's.
///
/// When the consumer lets go, the memory is kept for what is then on the default streams and on other
/// blocking ones. Work on a non-blocking stream must be done by then, or be
/// [joined](crate::Stream::join). That takes an event on the legacy stream, so a capture that begins on
/// a blocking stream at that very moment fails.
///
/// # Safety
/// `stream` exists. If the buffer is shared, no other thread uses it during this call, and our later
/// uses are ordered with the consumer's as [`Device::adopt_raw`](crate::Device::adopt_raw) asks.
pub unsafe fn export<M: ManagedTensorBase>(
    bytes: impl Into<Arc<Buffer<u8>>>,
    dtype: DType,
    layout: &Layout,
    stream: isize,
) -> Result<Managed<M>> {
    let bytes = bytes.into();
    layout.check_bounds::<u8>(bytes.len() / dtype.size())?;
    let (block, read_only) = (bytes.block(), bytes.block().permit(Access::Write).is_err());
    block.engine().check()?;
    let home = match (block.engine().info().id, block.place().memory) {
        (DeviceId::Cuda(ordinal), Memory::Device) => {
            // SAFETY: the caller's promise.
            unsafe {
                super::stream(block.engine(), stream)?
                    .iter()
                    .try_for_each(|it| it.join_shared(&bytes))
            }?;
            DLDevice::cuda(ordinal as i32)
        }
        (id, _) if !block.is_on_host() => return Err(Error::NotCuda(id)),
        _ => {
            block.settle(if read_only { Access::Read } else { Access::Write })?;
            DLDevice::CPU
        }
    };
    // Many consumers ignore a byte offset, so the address has it.
    let data = match layout.is_empty() {
        true => std::ptr::null_mut(),
        false => bytes.as_ptr().wrapping_add(layout.offset() * dtype.size()),
    };
    let on_gpu = block.engine().cuda().is_ok() && block.place().memory != Memory::Pageable;
    let tensor = Dynamic::new(layout.shape(), layout.strides()).prepare_as::<M>().map_err(bad)?;
    let mut tensor = tensor.initialize(Box::new(Export { bytes: Some(bytes), on_gpu }));
    tensor.set_data(data.cast()).set_device(home).set_dtype(data_type(dtype));
    if read_only {
        tensor.set_flags(DlpackFlags::READ_ONLY).map_err(bad)?;
    }
    // SAFETY: it describes memory that it keeps alive.
    let tensor = unsafe { tensor.finish() };
    if read_only && tensor.flags().is_empty() {
        return Err(bad("only a versioned one can say that it is read-only"));
    }
    Ok(tensor)
}

/// Keeps a buffer for its consumer, which may free it in stream order.
struct Export {
    bytes: Option<Arc<Buffer<u8>>>,
    /// The GPU may be using it, as it may pinned memory.
    on_gpu: bool,
}

impl Drop for Export {
    fn drop(&mut self) {
        let Some(bytes) = self.bytes.take().filter(|_| self.on_gpu) else { return };
        if keep_for_default_streams(&bytes) == Err(Error::Capturing) {
            drop(Ending::spawn("pitchline-export".into(), move || {
                while keep_for_default_streams(&bytes) == Err(Error::Capturing) {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }));
        }
    }
}

/// The consumer's own stream may be gone by now. The legacy one never is, and follows all that block.
fn keep_for_default_streams(bytes: &Arc<Buffer<u8>>) -> Result<()> {
    let block = bytes.block();
    // SAFETY: that stream always exists, and nothing is written.
    unsafe {
        super::stream(block.engine(), 1)?.iter().try_for_each(|stream| {
            stream.trail(&[]).map(|started| started.keeping(bytes.clone(), block.cargo()))
        })
    }
}
