//! Another library's tensor as a buffer.

use super::{bad, data_type};
use crate::engine::Engine;
use crate::layout::array_size;
use crate::order::Cargo;
use crate::{DType, Device, DeviceId, DynBuffer, Error, Layout, Result, foreign};
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase, TensorRef};

/// A buffer over a tensor's memory, and the tensor's layout in it.
///
/// A GPU's tensor must be on `device`. The host's becomes a buffer on the CPU, whatever `device` is.
/// `stream` is the one that the producer was given: our uses follow what is on it now. A read-only
/// tensor refuses writes. The deleter runs once, as an owner is dropped for [`Device::adopt_raw`].
///
/// # Safety
/// The tensor describes its memory truly, and `stream` exists. From the first element to the last,
/// that memory is as `adopt_raw` asks; the gaps need to be so only if they are viewed.
pub unsafe fn import<M: ManagedTensorBase + 'static>(
    device: &Device,
    tensor: Managed<M>,
    stream: isize,
) -> Result<(DynBuffer, Layout)> {
    // Its own `validate` would refuse null strides in newer versions, which some producers still give.
    // SAFETY: the caller's promise.
    let described = unsafe { TensorRef::from_raw(tensor.tensor()) }.map_err(bad)?;
    let (found, home) = (described.dtype(), described.device());
    let dtype = DType::ALL.iter().copied().find(|&dtype| data_type(dtype).matches(found));
    let dtype = dtype.ok_or_else(|| bad(format!("no element type is {found:?}")))?;
    let layout = layout(&described, dtype.size() as i64)?;
    let bytes = array_size(layout.reach().len(), dtype.size())?;
    let first = described.data_ptr().cast::<u8>().cast_mut();
    if first.is_null() && bytes > 0 {
        return Err(bad("it has elements and no data"));
    }
    let before = if bytes == 0 { 0 } else { layout.offset() * dtype.size() };
    let start = first.wrapping_add(described.byte_offset() as usize).wrapping_sub(before);

    let (engine, read_only) =
        (engine(device, home)?, tensor.flags().contains(DlpackFlags::READ_ONLY));
    let ordered = home.device_type != DLDeviceType::CPU && device.engine().cuda().is_ok();
    // SAFETY: the caller's promise. The buffer's uses follow the producer's work.
    unsafe {
        let stream = if ordered { super::stream(device.engine(), stream)? } else { None };
        let ready = stream.as_ref().map(|stream| stream.trail(&[])).transpose()?;
        let writer = ready.map(|ready| {
            let fence = ready.fence.clone();
            ready.keeping((), Cargo::Memory);
            fence
        });
        let bytes =
            foreign::adopt(engine, start, bytes, Box::new(tensor), read_only, writer.as_ref())?;
        Ok((DynBuffer { bytes, dtype }, layout))
    }
}

/// Its layout from its lowest element on.
fn layout(tensor: &TensorRef<'_>, element: i64) -> Result<Layout> {
    let strides = tensor.strides_or_compact().map_err(bad)?;
    let shape: Vec<_> = tensor
        .shape()
        .iter()
        .map(|&len| usize::try_from(len))
        .collect::<std::result::Result<_, _>>()
        .map_err(bad)?;
    // CuPy divides a negative step in bytes as an unsigned one. As an address, that comes to the same.
    let strides: Vec<_> = strides
        .iter()
        .map(|&step| isize::try_from(step.wrapping_mul(element) / element))
        .collect::<std::result::Result<_, _>>()
        .map_err(bad)?;
    let lowest = Layout::new(&shape, &strides, 0)?.reach().start;
    Layout::new(&shape, &strides, lowest.unsigned_abs())
}

fn engine(device: &Device, home: DLDevice) -> Result<&Engine> {
    let (found, expected) = (DeviceId::Cuda(home.device_id as usize), device.info().id);
    match home.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST if !device.is_cpu() => Ok(Engine::shared_host()),
        DLDeviceType::CPU | DLDeviceType::CUDAHOST => Ok(device.engine()),
        DLDeviceType::CUDA if found == expected => Ok(device.engine()),
        // Managed memory has no ordinal.
        DLDeviceType::CUDAMANAGED if device.engine().cuda().is_ok() => Ok(device.engine()),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
            Err(Error::WrongDevice { found, expected })
        }
        DLDeviceType(other) => {
            Err(bad(format!("its device type, {other}, is neither the CPU nor CUDA")))
        }
    }
}
