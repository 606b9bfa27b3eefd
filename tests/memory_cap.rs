//! A host that runs out of memory gives errors.
#![cfg(target_os = "linux")]

mod common;

use common::{counting, isolated, layout, memory_in_use};
use pitchline::{Device, Error, View};

const MIB: usize = 1 << 20;

/// Lets the process map this many more bytes.
fn cap(more: usize) {
    let [mapped, _] = memory_in_use();
    let limit = libc::rlimit { rlim_cur: (mapped + more) as u64, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

#[test]
fn each_allocation_fails_cleanly() {
    isolated(&[], || {
        let (device, data) = (Device::cpu(), vec![1u8; 200 * MIB]);
        let (stream, buffer) = (device.stream().unwrap(), device.upload(&data).unwrap());
        cap(100 * MIB);
        let (view, len) = (buffer.as_view(), data.len());
        for result in [
            device.zeros::<u8>(len).map(drop),
            device.pinned::<u8>(len).map(drop),
            device.managed::<u8>(len).map(drop),
            device.upload(&data).map(drop),
            device.upload_many(&[View::from_slice(&data).unwrap()]).map(drop),
            device.read_many(std::slice::from_ref(&view)).map(drop),
            buffer.try_clone().map(drop),
            buffer.read().map(drop),
            stream.read(&view).map(drop),
            stream.zeros::<u8>(len).map(drop),
        ] {
            assert_error!(result, Error::OutOfMemory { .. });
        }
        assert_error!(buffer.to_vec(), Error::HostAllocation { .. });
        assert_error!(stream.to_vec(&view), Error::HostAllocation { .. });
        // What is cached makes way.
        drop(buffer);
        assert_eq!(device.zeros::<u8>(250 * MIB).unwrap().len(), 250 * MIB);
    });
}

#[test]
fn a_copy_needs_no_new_thread() {
    isolated(&[], || {
        let (device, mut out) = (Device::cpu(), vec![0; 4 * MIB]);
        let buffer = device.adopt(counting(4 * MIB)).unwrap();
        cap(MIB);
        buffer.view(layout(&[4 * MIB], &[-1], 4 * MIB - 1)).unwrap().read_into(&mut out).unwrap();
        assert!(out.into_iter().rev().eq(0..4 * MIB as u32));
    });
}
