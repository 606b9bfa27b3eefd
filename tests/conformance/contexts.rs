//! Being a guest in a process that uses CUDA itself.

use crate::common::{counting, layout};
use crate::host::{RawStream, call, driver, in_primary_context};
use crate::{Target, assert_error};
use pitchline::sys::{CUcontext, CUstreamCaptureMode as Mode};
use pitchline::{Device, Error, View};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// Opens a device, uses all of it, and drops it, with `between` after each step.
fn use_a_device(target: Target, between: impl Fn()) {
    let device = target.device();
    between();
    let mut buffer = device.upload(&counting(1 << 20)).unwrap();
    between();
    let column = buffer.view(layout(&[1 << 19], &[2], 1)).unwrap().read().unwrap();
    assert!(column.iter().copied().eq((1..1 << 20).step_by(2)));
    between();
    assert!(buffer.write(&[1]).is_err() && device.zeros::<u8>(1 << 58).is_err());
    between();
    let stream = device.stream().unwrap();
    let (start, read) = (stream.event().unwrap(), stream.read(&buffer.as_view()).unwrap());
    assert!(read.wait().unwrap()[9] == 9 && stream.event().unwrap().since(&start).is_ok());
    stream.synchronize().unwrap();
    between();
    drop(device.register(counting(100)).unwrap());
    assert_eq!(device.register(counting(100)).unwrap().release(), counting(100));
    assert!(device.free_memory().unwrap().is_some());
    between();
    drop(device.kernel(crate::lending::SAXPY, "saxpy").unwrap());
    stream.lend(|loan| loan.write(buffer.as_view_mut()).map(drop)).unwrap();
    between();
    drop((column, stream, start));
    device.trim();
    between();
    drop((device, buffer));
    between();
}

/// The current context and capture mode.
fn thread_state() -> (CUcontext, Mode) {
    let (mut context, mut mode) = (null_mut(), Mode::CU_STREAM_CAPTURE_MODE_RELAXED);
    // SAFETY: the pointers are to locals, and the mode is put back.
    unsafe {
        driver().cuCtxGetCurrent(&mut context).unwrap();
        driver().cuThreadExchangeStreamCaptureMode(&mut mode).unwrap();
        driver().cuThreadExchangeStreamCaptureMode(&mut { mode }).unwrap();
    }
    (context, mode)
}

pub fn the_thread_is_left_as_it_was(target: Target) {
    let _alone = target.alone();
    let stays = |context| {
        use_a_device(target, || {
            assert_eq!(thread_state(), (context, Mode::CU_STREAM_CAPTURE_MODE_GLOBAL))
        });
    };
    stays(null_mut());
    in_primary_context(stays);
    let mut own = null_mut();
    // SAFETY: these are the functions' types, and the context is this test's.
    unsafe {
        call!(cuCtxCreate_v2(&mut own => *mut CUcontext, 0 => u32, 0 => i32));
        stays(own);
        driver().cuCtxPopCurrent_v2(&mut own).unwrap();
        call!(cuCtxDestroy_v2(own => CUcontext));
    }
}

pub fn another_threads_capture_survives(target: Target) {
    let _alone = target.alone();
    in_primary_context(|_| {
        let guest = || std::thread::spawn(move || use_a_device(target, || ())).join().unwrap();
        RawStream::new().capture(guest)();
    });
}

#[cfg(unix)]
pub fn a_forked_child_is_refused(target: Target) {
    let device = target.device();
    let buffer = device.upload(&counting(1000)).unwrap();
    let pinned = buffer.read().unwrap();
    let stream = device.stream().unwrap();
    let mut flight = Some((stream.read(&buffer.as_view()).unwrap(), stream));
    let mut handles = Some((device, buffer, pinned));
    assert!(crate::common::in_forked_child(|| {
        let (device, mut buffer, pinned) = handles.take().unwrap();
        let (read, stream) = flight.take().unwrap();
        let results = [
            read.wait().map(drop),
            stream.zero(&mut buffer.as_view_mut()).map(drop),
            stream.synchronize(),
            device.stream().map(drop),
            buffer.fill(1),
            buffer.read().map(drop),
            device.pinned::<u8>(1).map(drop),
            device.warm_up(),
            device.managed::<u8>(1).map(drop),
            device.register(vec![1u8]).map(drop).map_err(Error::from),
            device.can_reach(&device).map(drop),
            Device::cuda(0).map(drop),
            Device::auto().fallback_reason().cloned().map_or(Ok(()), Err),
        ];
        device.trim();
        drop((device, buffer, pinned, stream));
        let cpu_works =
            Device::cpu().upload(&[4u8]).and_then(|buffer| buffer.to_vec()) == Ok(vec![4]);
        cpu_works && results.iter().all(|result| *result == Err(Error::Forked))
    }));
    assert_eq!(*flight.unwrap().0.wait().unwrap(), counting(1000));
    let (_, buffer, pinned) = handles.unwrap();
    assert_eq!((buffer.to_vec().unwrap(), &*pinned), (counting(1000), &counting(1000)[..]));
}

pub fn slices_that_another_library_has_pinned(target: Target) {
    let _alone = target.alone();
    const LEN: usize = 1 << 20;
    let (device, mut data) = (target.device(), counting(LEN));
    let (pinned, bytes) = (data[LEN / 4..].as_mut_ptr().cast::<c_void>(), 2 * LEN);
    // SAFETY: the vector outlives its registration.
    in_primary_context(|_| unsafe {
        driver().cuMemHostRegister_v2(pinned, bytes, 0).unwrap();
        assert_error!(device.register_range(&raw mut data[..]), Error::AlreadyRegistered { .. });
        let (first, last) = (LEN / 4, 3 * LEN / 4);
        let mut buffer = device.zeros(last - first).unwrap();
        let plan = buffer.as_view_mut().plan(&View::from_slice(&data[first..last]).unwrap());
        assert_eq!(plan.unwrap().stages(), "DMA");
        for range in [first..last, 0..LEN, first..LEN, first - 9..first + 9, last - 9..last + 9] {
            let (len, slice) = (range.len(), &mut data[range.clone()]);
            for order in [layout(&[len], &[1], 0), layout(&[len], &[-1], len - 1)] {
                let mut buffer = device.zeros(len).unwrap();
                buffer.view_mut(order.clone()).unwrap().write(slice).unwrap();
                slice.fill(0);
                buffer.view(order).unwrap().read_into(slice).unwrap();
                assert!(slice.iter().map(|&at| at as usize).eq(range.clone()), "{range:?}");
            }
        }
        driver().cuMemHostUnregister(pinned).unwrap();
    });
}

pub fn the_current_context_is_adopted(target: Target) {
    // SAFETY: there is no context, and then one that outlives the device.
    let adopt = |owner| unsafe { Device::builder().context(null_mut(), owner) };
    let owner = Arc::new(());
    assert_error!(adopt(owner.clone()), Error::NoContext);
    in_primary_context(|_| {
        let (device, opened) = (adopt(owner.clone()).unwrap(), target.device());
        assert!(device.info() == opened.info() && device.can_reach(&opened).unwrap());
        let buffer = device.upload(&[1, 2]).unwrap();
        drop(device);
        assert_eq!(opened.read_many(&[buffer.as_view()]).unwrap()[0][..], [1, 2]);
        assert_eq!(Arc::strong_count(&owner), 2);
    });
    assert_eq!(Arc::strong_count(&owner), 1);
}
