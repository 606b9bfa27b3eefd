//! Another library's memory and streams.

use crate::common::{counting, eventually, layout};
use crate::host::{RawMemory, RawStream, driver, in_primary_context, set_late};
use crate::order::Stall;
use crate::{Target, assert_error};
use pitchline::sys::{CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
use pitchline::{Buffer, Device, DeviceId, Error, Layout, View, ViewMut};
use std::ptr::null_mut;
use std::sync::Arc;

const MIB: usize = 1 << 20;

fn is_all(buffer: &Buffer<u8>, byte: u8) -> bool {
    buffer.read().unwrap().iter().all(|&it| it == byte)
}

pub fn an_owner_outlives_our_last_use(target: Target) {
    let _alone = target.alone();
    let device = target.device();
    let (stream, theirs) =
        (device.stream().unwrap(), Arc::new(device.upload(&counting(1000)).unwrap()));
    // SAFETY: the owner keeps the elements, and nothing else uses them.
    let mut buffer = unsafe { device.adopt_raw(theirs.as_ptr(), 1000, theirs.clone()) }.unwrap();
    let rest = buffer.split_off(500).unwrap();
    let stall = Stall::new(target, &device, &stream);
    let read = stream.read(&rest.view(layout(&[2], &[-9], 9)).unwrap()).unwrap();
    drop((buffer, rest));
    let owners = Arc::strong_count(&theirs);
    assert!(owners == 2 || !stall.holds());
    drop(stall);
    assert_eq!(*read.wait().unwrap(), [509, 500]);
    pitchline::shutdown();
    assert!(eventually(|| Arc::strong_count(&theirs) == 1));
}

pub fn bad_pointers_are_refused(target: Target) {
    let (device, owner, mut host) = (target.device(), Arc::new(()), [0u32; 4]);
    let theirs = device.zeros::<u32>(4).unwrap();
    // SAFETY: each is refused, or is never touched.
    let adopt = |start: *mut u32, len| unsafe { device.adopt_raw(start, len, owner.clone()) };
    assert_error!(adopt(null_mut(), 1), Error::BadAddress { .. });
    assert_error!(adopt(theirs.as_ptr(), usize::MAX / 2), Error::Overflow(_));
    assert_error!(adopt(theirs.as_ptr().wrapping_byte_add(1), 1), Error::Misaligned { .. });
    assert!(adopt(null_mut(), 0).unwrap().as_slice().unwrap().is_empty());
    if !device.is_cpu() {
        assert_error!(adopt(host.as_mut_ptr(), 4), Error::NotOnGpu { .. });
        assert_error!(adopt(theirs.as_ptr(), 1 << 45), Error::NotOnGpu { .. });
        let far = target.peer().zeros::<u32>(4).unwrap();
        assert_error!(adopt(far.as_ptr(), 4), Error::WrongDevice { .. });
    }
    assert_eq!(Arc::strong_count(&owner), 1);
}

pub fn host_memory_by_address(target: Target) {
    let (device, data, mut out) = (target.device(), counting(MIB), vec![0; MIB]);
    let (stream, mut buffer) = (device.stream().unwrap(), device.zeros(MIB).unwrap());
    // SAFETY: both vectors outlive the copies, and are left alone until then.
    unsafe {
        let backwards =
            View::from_raw(data.as_ptr().add(MIB - 1), layout(&[MIB], &[-1], 0)).unwrap();
        stream.copy(&mut buffer.as_view_mut(), &backwards).unwrap();
        let mut dst = ViewMut::from_raw(out.as_mut_ptr(), Layout::dense(&[MIB]).unwrap()).unwrap();
        stream.copy(&mut dst, &buffer.as_view()).unwrap().wait().unwrap();
        assert_error!(
            stream.copy(&mut buffer.as_view_mut(), &dst.as_view()),
            Error::BorrowedHostMemory
        );
        assert_error!(
            ViewMut::from_raw(out.as_mut_ptr(), layout(&[2], &[0], 0)),
            Error::Overlap { .. }
        );
        assert_error!(
            View::from_raw(data.as_ptr(), layout(&[2], &[-(1 << 60)], 0)),
            Error::BadAddress { .. }
        );
    }
    assert!(out.iter().eq(data.iter().rev()));
}

pub fn pointers_name_their_device(target: Target) {
    let (device, peer) = (target.device(), target.peer());
    let (near, far) = (device.zeros::<u8>(9).unwrap(), peer.zeros::<u8>(9).unwrap());
    assert_eq!(DeviceId::of_pointer(near.as_ptr().wrapping_add(8)), Ok(device.info().id));
    assert_eq!(DeviceId::of_pointer(far.as_ptr()), Ok(peer.info().id));
    for host in [device.pinned::<u8>(1).unwrap().as_ptr(), [0].as_ptr(), std::ptr::null()] {
        assert_eq!(DeviceId::of_pointer(host), Ok(DeviceId::Cpu));
    }
}

pub fn memory_of_any_allocator(target: Target) {
    let _alone = target.alone();
    let (device, peer) = (target.device(), target.peer());
    in_primary_context(|_| {
        for pooled in [false, true] {
            let memory = RawMemory::new(4 * MIB, pooled);
            // SAFETY: the owner keeps the memory, which is written before it is read.
            let mut buffer =
                unsafe { device.adopt_raw(memory.0 as *mut u32, MIB, memory) }.unwrap();
            buffer.write(&counting(MIB)).unwrap();
            let odd = buffer.view(layout(&[MIB / 2], &[2], 1)).unwrap().to_buffer(&peer).unwrap();
            assert!(odd.to_vec().unwrap().into_iter().eq((1..MIB as u32).step_by(2)));
            assert_eq!(buffer.as_view().to_buffer(&peer).unwrap().to_vec().unwrap(), counting(MIB));
        }
    });
}

pub fn adopted_streams_keep_one_order(target: Target) {
    let (device, len) =
        (target.device(), if let Target::Fake(_) = target { 70_000 } else { 16 * MIB });
    in_primary_context(|_| {
        let (own, owner) = (RawStream::new(), Arc::new(()));
        for raw in [own.0, null_mut(), CU_STREAM_LEGACY, CU_STREAM_PER_THREAD] {
            let (mut buffer, mut out) =
                (device.zeros::<u8>(len).unwrap(), device.pinned::<u8>(len).unwrap());
            let address = buffer.as_ptr() as u64;
            // SAFETY: the stream outlives its adoption, and each use of the memory is ordered.
            unsafe {
                let stream = device.stream_builder().adopt(raw, owner.clone()).unwrap();
                set_late(raw, address, len, 1);
                assert!(stream.to_vec(&buffer.as_view()).unwrap().wait().unwrap() == vec![1; len]);

                // Taken back from that stream, for any other.
                set_late(raw, address, len, 2);
                stream.join(&mut buffer).unwrap();
                assert!(is_all(&buffer, 2));

                // Handed over, from one of ours and from itself, with work that needs the host.
                for (writer, byte) in [(&device.stream().unwrap(), 3), (&stream, 4)] {
                    writer.write(&mut buffer.as_view_mut(), vec![byte; len]).unwrap();
                    if byte == 3 {
                        stream.join(&mut buffer).unwrap();
                    }
                    driver()
                        .cuMemcpyDtoHAsync_v2(out.as_mut_ptr().cast(), address, len, raw)
                        .unwrap();
                    stream.synchronize().unwrap();
                    assert!(out.iter().all(|&it| it == byte));
                }
            }
        }
        assert!(eventually(|| Arc::strong_count(&owner) == 1));
    });
}

pub fn each_thread_has_its_own_default_stream(target: Target) {
    let device = target.device();
    let (mut buffer, source) =
        (device.zeros::<u8>(MIB).unwrap(), device.upload(&vec![5; MIB]).unwrap());
    // SAFETY: that stream always exists.
    let stream = unsafe { device.stream_builder().adopt(CU_STREAM_PER_THREAD, ()) }.unwrap();
    (0..100).for_each(|_| drop(stream.fill(&mut buffer.as_view_mut(), 1).unwrap()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            stream.copy(&mut buffer.as_view_mut(), &source.as_view()).unwrap().wait().unwrap()
        });
    });
    stream.synchronize().unwrap();
    assert!(is_all(&buffer, 5));
}

pub fn streams_of_other_devices_are_refused(target: Target) {
    in_primary_context(|_| {
        let (own, owner) = (RawStream::new(), Arc::new(()));
        // SAFETY: the stream outlives the calls.
        let adopt = |device: Device| unsafe { device.stream_builder().adopt(own.0, owner.clone()) };
        assert_error!(adopt(target.peer()), Error::WrongDevice { .. });
        assert_error!(adopt(Device::cpu()), Error::NotCuda(DeviceId::Cpu));
        assert_eq!(Arc::strong_count(&owner), 1);
    });
}
