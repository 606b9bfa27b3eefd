//! DLPack tensors and ndarray's arrays.

use crate::common::{counting, eventually, layout};
use crate::host::{RawStream, driver, in_primary_context, set_late};
use crate::{Target, assert_error};
use ndarray::{Array3, s};
use pitchline::dlpack::dlpark::ffi::*;
use pitchline::dlpack::dlpark::{DlpackFlags, Managed, versioned::Dlpack};
use pitchline::dlpack::{export, import};
use pitchline::{Buffer, DType, Device, DynBuffer, Error, Layout, View, ViewMut};
use std::ptr::null_mut;
use std::sync::Arc;

/// A producer's dense tensor of two `u32` by three, at a byte offset, after `change`. It holds a
/// reference to `memory` until its deleter runs.
fn produce(
    device: &Device,
    memory: &Arc<Buffer<u32>>,
    change: impl FnOnce(&mut DLManagedTensorVersioned),
) -> Dlpack {
    /// # Safety
    /// It is called once.
    unsafe extern "C" fn deleter(tensor: *mut DLManagedTensorVersioned) {
        // SAFETY: these are what was leaked below.
        unsafe {
            let tensor = Box::from_raw(tensor);
            drop(Arc::from_raw(tensor.manager_ctx.cast::<Buffer<u32>>()));
            drop(Box::from_raw(tensor.dl_tensor.shape.cast::<[i64; 2]>()));
        }
    }
    let mut tensor = Box::new(DLManagedTensorVersioned {
        version: DLPackVersion { major: 1, minor: 0 },
        manager_ctx: Arc::into_raw(memory.clone()).cast_mut().cast(),
        deleter: Some(deleter),
        flags: DlpackFlags::empty(),
        dl_tensor: DLTensor {
            data: memory.as_ptr().cast(),
            device: if device.is_cpu() { DLDevice::CPU } else { DLDevice::cuda(0) },
            ndim: 2,
            dtype: DLDataType::U32,
            shape: Box::into_raw(Box::new([2i64, 3])).cast(),
            strides: null_mut(),
            byte_offset: 20,
        },
    });
    change(&mut tensor);
    // SAFETY: it is ours to give away.
    unsafe { Dlpack::from_raw(Box::into_raw(tensor)) }.unwrap()
}

pub fn tensors_are_imported(target: Target) {
    let device = target.device();
    let memory = Arc::new(device.upload(&counting(20)).unwrap());
    let (mut backwards, mut as_cupy) = ([-1i64, 4], [(1i64 << 62) - 1, 4]);
    for (strides, expected) in [
        (null_mut(), [5, 6, 7, 8, 9, 10]),
        (backwards.as_mut_ptr(), [5, 9, 13, 4, 8, 12]),
        (as_cupy.as_mut_ptr(), [5, 9, 13, 4, 8, 12]),
    ] {
        for stream in [-1, 0, 1, 2] {
            let tensor = produce(&device, &memory, |it| it.dl_tensor.strides = strides);
            // SAFETY: the tensor is true, and these streams always exist.
            let (buffer, layout) = unsafe { import(&device, tensor, stream) }.unwrap();
            let buffer = buffer.cast::<u32>().unwrap();
            assert_eq!(buffer.view(layout).unwrap().to_vec().unwrap(), expected);
            assert_eq!(Arc::strong_count(&memory), 2);
            drop(buffer);
            assert!(eventually(|| Arc::strong_count(&memory) == 1));
        }
    }
}

pub fn bad_tensors_are_deleted(target: Target) {
    let device = target.device();
    let memory = Arc::new(device.upload(&counting(20)).unwrap());
    let changes: [fn(&mut DLTensor); 5] = [
        |it| it.ndim = -1,
        |it| it.dtype.lanes = 4,
        |it| it.data = null_mut(),
        |it| it.device.device_type = DLDeviceType(7),
        // SAFETY: it has a shape.
        |it| unsafe { *it.shape = -2 },
    ];
    // SAFETY: each is refused.
    let refusal = |change: fn(&mut DLTensor)| unsafe {
        import(&device, produce(&device, &memory, |it| change(&mut it.dl_tensor)), -1)
    };
    changes.into_iter().for_each(|change| assert_error!(refusal(change), Error::BadTensor(_)));
    assert_error!(refusal(|it| it.device = DLDevice::cuda(9)), Error::WrongDevice { .. });
    assert_eq!(Arc::strong_count(&memory), 1);
}

pub fn a_read_only_tensor_stays_so(target: Target) {
    let device = target.device();
    let memory = Arc::new(device.upload(&counting(20)).unwrap());
    let tensor = produce(&device, &memory, |it| it.flags = DlpackFlags::READ_ONLY);
    // SAFETY: the tensor is true, and nothing writes it.
    unsafe {
        let (buffer, layout) = import(&device, tensor, -1).unwrap();
        let (mut bytes, stream) = (Buffer::from(buffer), device.stream().unwrap());
        assert_error!(bytes.zero(), Error::ReadOnly);
        assert_error!(
            bytes.split_off(24).unwrap().as_view_mut().prepare(&View::from_slice(&[]).unwrap()),
            Error::ReadOnly
        );
        assert_error!(stream.zero(&mut bytes.as_view_mut()), Error::ReadOnly);
        assert_error!(stream.lend(|loan| loan.write(bytes.as_view_mut())), Error::ReadOnly);
        assert_error!(bytes.as_mut_slice(), Error::ReadOnly | Error::NotOnHost(_));
        let bytes = Arc::new(bytes);
        let versioned: Dlpack = export(bytes.clone(), DType::U32, &layout, 1).unwrap();
        assert_eq!(versioned.flags(), DlpackFlags::READ_ONLY);
        assert_error!(
            export::<DLManagedTensor>(bytes, DType::U32, &layout, 1),
            Error::BadTensor(_)
        );
    }
    assert_eq!(memory.to_vec().unwrap(), counting(20));
}

pub fn buffers_are_exported_in_place(target: Target) {
    let device = target.device();
    let bytes = Arc::new(Buffer::from(DynBuffer::from(device.upload(&counting(20)).unwrap())));
    // SAFETY: nothing writes the buffer.
    unsafe {
        let tensor: Managed<DLManagedTensor> =
            export(bytes.clone(), DType::U32, &layout(&[2, 2], &[-3, 1], 7), 1).unwrap();
        let DLTensor { data, byte_offset, device: home, .. } = *tensor.tensor();
        assert_eq!((data as usize, byte_offset), (bytes.as_ptr() as usize + 28, 0));
        assert_eq!(home == DLDevice::CPU, device.is_cpu());
        let (buffer, back) = import(&device, tensor, 1).unwrap();
        assert_eq!(
            buffer.cast::<u32>().unwrap().view(back).unwrap().to_vec().unwrap(),
            [7, 8, 4, 5]
        );
        assert_error!(
            export::<DLManagedTensor>(bytes.clone(), DType::U32, &layout(&[21], &[1], 0), 1),
            Error::OutOfBounds { .. }
        );

        let pinned = Buffer::from(bytes.read().unwrap());
        let tensor: Dlpack = export(pinned, DType::U32, &layout(&[20], &[1], 0), 1).unwrap();
        assert!(tensor.tensor().device == DLDevice::CPU);
        assert_eq!(
            import(&device, tensor, 1).unwrap().0.cast::<u32>().unwrap().as_slice().unwrap(),
            counting(20)
        );
    }
    assert!(eventually(|| Arc::strong_count(&bytes) == 1));
}

pub fn streams_order_an_exchange(target: Target) {
    let (device, len) =
        (target.device(), if let Target::Fake(_) = target { 1000 } else { 16 << 20 });
    in_primary_context(|_| {
        let (own, ours) = (RawStream::new(), device.stream().unwrap());
        for raw in [1 as _, 2 as _, own.0] {
            let (mut buffer, mut out) =
                (device.zeros::<u8>(len).unwrap(), device.pinned::<u8>(len).unwrap());
            (0..=100).for_each(|byte| drop(ours.fill(&mut buffer.as_view_mut(), byte).unwrap()));
            // SAFETY: the streams exist, and each use of the memory is ordered.
            unsafe {
                let tensor: Dlpack =
                    export(buffer, DType::U8, &layout(&[len], &[1], 0), raw as isize).unwrap();
                let address = tensor.tensor().data as u64;
                driver().cuMemcpyDtoHAsync_v2(out.as_mut_ptr().cast(), address, len, raw).unwrap();
                set_late(raw, address, len, 7);
                let (buffer, _) = import(&device, tensor, raw as isize).unwrap();
                assert!(buffer.as_view().read().unwrap().iter().all(|&it| it == 7));
                assert!(out.iter().all(|&it| it == 100));
            }
        }
    });
}

pub fn a_consumer_may_free_in_stream_order(target: Target) {
    let (device, len) =
        (target.device(), if let Target::Fake(_) = target { 1000 } else { 16 << 20 });
    // SAFETY: the default stream always exists, and the export is kept for what is on it.
    in_primary_context(|_| unsafe {
        let tensor: Dlpack =
            export(device.zeros::<u8>(len).unwrap(), DType::U8, &layout(&[len], &[1], 0), 1)
                .unwrap();
        set_late(null_mut(), tensor.tensor().data as u64, len, 7);
        drop(tensor);
        let next = device.zeros::<u8>(len).unwrap();
        driver().cuStreamSynchronize(null_mut()).unwrap();
        assert!(next.read().unwrap().iter().all(|&it| it == 0));

        // The same for pinned memory that the consumer uploads.
        let pinned = Buffer::from(device.pinned::<u8>(len).unwrap());
        let tensor: Dlpack = export(pinned, DType::U8, &layout(&[len], &[1], 0), 1).unwrap();
        set_late(null_mut(), next.as_ptr() as u64, len, 7);
        driver()
            .cuMemcpyHtoDAsync_v2(next.as_ptr() as u64, tensor.tensor().data, len, null_mut())
            .unwrap();
        drop(tensor);
        device.pinned(len).unwrap().fill(9u8);
        driver().cuStreamSynchronize(null_mut()).unwrap();
        assert!(next.read().unwrap().iter().all(|&it| it == 0));
    });
}

pub fn arrays_go_in_and_come_out(target: Target) {
    let array = Array3::from_shape_vec((5, 6, 7), counting(210)).unwrap();
    let part = array.slice(s![..;-2, 1..4, ..;3]).permuted_axes([2, 0, 1]);
    let buffer = View::try_from(part).unwrap().to_buffer(&target.device()).unwrap();
    let view = buffer.view(Layout::dense(part.shape()).unwrap()).unwrap();
    assert_eq!(view.to_array().unwrap(), part.into_dyn());

    let (mut out, mut expected) = (Array3::zeros((3, 6, 3)), Array3::zeros((3, 6, 3)));
    ViewMut::try_from(out.slice_mut(s![.., ..;-2, ..])).unwrap().copy_from(&view).unwrap();
    expected.slice_mut(s![.., ..;-2, ..]).assign(&part);
    assert_eq!(out, expected);
    assert!(View::try_from(array.slice(s![..0, .., ..])).unwrap().to_array().unwrap().is_empty());
}
