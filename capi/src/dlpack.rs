//! DLPack tensors, versioned and legacy.

use crate::argument::{give, given, text};
use crate::buffer::Buffer;
use crate::device::Device;
use crate::status::{Failure, Status, c_string, guard};
use crate::view::{Side, View};
use pitchline::DType;
use pitchline::dlpack::dlpark::ffi::{DLManagedTensor, DLManagedTensorVersioned};
use pitchline::dlpack::dlpark::{Managed, ManagedTensorBase};
use std::ffi::c_char;
use std::mem::MaybeUninit;

/// An imported tensor. Its pointers are valid until `view.buffer` is freed, which the caller does.
#[repr(C)]
pub struct Tensor {
    pub view: View,
    /// Such as `u8`, `bf16` or `f32`.
    pub dtype: *const c_char,
}

/// Takes a tensor over, with no copy. Its deleter runs once, as an owner is released, also if this fails.
///
/// A GPU's tensor is on `device`. Our uses follow what is on `stream` now, which is the number that its
/// producer was given: 1 for the legacy default stream, 2 for the per-thread one, a raw stream, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_dlpack_import(
    device: Option<&Device>,
    managed: *mut DLManagedTensorVersioned,
    stream: isize,
    tensor: Option<&mut MaybeUninit<Tensor>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { import(device, managed, stream, tensor) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_dlpack_import_legacy(
    device: Option<&Device>,
    managed: *mut DLManagedTensor,
    stream: isize,
    tensor: Option<&mut MaybeUninit<Tensor>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { import(device, managed, stream, tensor) }
}

/// Shares a view of a buffer as a tensor of a `dtype` such as `f32` or `float32`. It counts as a write.
///
/// `stream`, the consumer's, follows our uses so far; `pitchline_stream_join` orders later ones. The deleter
/// keeps the memory for work on default and blocking streams. Any other must be done or joined by then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_dlpack_export(
    view: Option<&View>,
    dtype: *const c_char,
    stream: isize,
    managed: Option<&mut MaybeUninit<*mut DLManagedTensorVersioned>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { export(view, dtype, stream, managed) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_dlpack_export_legacy(
    view: Option<&View>,
    dtype: *const c_char,
    stream: isize,
    managed: Option<&mut MaybeUninit<*mut DLManagedTensor>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { export(view, dtype, stream, managed) }
}

/// # Safety
/// `managed` is null or the caller's to give, and as `pitchline::dlpack::import` asks.
unsafe fn import<M: ManagedTensorBase + 'static>(
    device: Option<&Device>,
    managed: *mut M,
    stream: isize,
    tensor: Option<&mut MaybeUninit<Tensor>>,
) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        given(managed.as_ref(), "the tensor")?;
        let managed = Managed::from_raw(managed)
            .map_err(|error| pitchline::Error::BadTensor(error.to_string()))?;
        give(tensor, || {
            let (bytes, layout) =
                pitchline::dlpack::import(&given(device, "device")?.inner, managed, stream)?;
            let (dtype, buffer) = (bytes.dtype(), Box::into_raw(Buffer::new(bytes)));
            let (layout, name) = &**(*buffer).tensor.insert(Box::new((layout, c_string(dtype))));
            let view = View {
                buffer,
                host: std::ptr::null_mut(),
                element_size: dtype.size(),
                rank: layout.shape().len(),
                shape: layout.shape().as_ptr(),
                strides: layout.strides().as_ptr(),
                offset: layout.offset(),
            };
            Ok(Tensor { view, dtype: name.as_ptr() })
        })
    })
}

/// # Safety
/// As for `Side::of` and `pitchline::dlpack::export`.
unsafe fn export<M: ManagedTensorBase>(
    view: Option<&View>,
    dtype: *const c_char,
    stream: isize,
    managed: Option<&mut MaybeUninit<*mut M>>,
) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let (view, dtype) = (given(view, "view")?, given(text(dtype), "dtype")?.parse::<DType>()?);
        let side = Side::of(view)?;
        if dtype.size() != view.element_size {
            let message = format!(
                "{dtype} has {} bytes, and the view's elements {}",
                dtype.size(),
                view.element_size
            );
            return Err(Failure(Status::BadArgument, message));
        }
        let bytes = given(side.buffer, "the view's buffer")?.bytes.clone();
        give(managed, || {
            Ok(pitchline::dlpack::export::<M>(bytes, dtype, &side.layout()?, stream)?.into_raw())
        })
    })
}
