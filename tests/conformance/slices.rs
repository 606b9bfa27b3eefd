//! Ordinary host memory: the ring, the threads, and what the CPU device lends.

use crate::common::{counting, fake, layout, positions};
use crate::{Target, assert_error};
use pitchline::{Device, Error, Layout, Rejected, View};
use std::thread;

const MIB: usize = 1 << 20;

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

pub fn any_size_and_alignment(target: Target) {
    for threads in [0, 3] {
        let device = target.open(Device::builder().threads(threads));
        for (skip, len) in [(0, 1), (1, 65_537), (63, MIB - 1), (0, 4 * MIB), (7, 21 * MIB + 5)] {
            let data = &noise(skip + len)[skip..];
            let buffer = device.upload(data).unwrap();
            assert!(*buffer.read().unwrap() == *data && buffer.to_vec().unwrap() == data);
            let mut out = vec![0xEE; skip + len + 64];
            buffer.read_into(&mut out[skip..][..len]).unwrap();
            assert!(out == [&vec![0xEE; skip], data, &[0xEE; 64]].concat(), "{len} bytes");
        }
    }
}

pub fn unaligned_bytes(target: Target) {
    let device = target.device();
    for side in [3, 600] {
        let data: Vec<u64> = (0..side * side).map(|i| i as u64 * 0x0102_0304_0506).collect();
        let file = [&[0u8; 3], bytemuck::cast_slice(&data)].concat();
        let mut pinned = device.pinned(file.len()).unwrap();
        pinned.copy_from_slice(&file);
        for bytes in [&file[3..], &pinned[3..]] {
            assert!(device.upload_bytes::<u64>(bytes).unwrap().to_vec().unwrap() == data);
            let turned = layout(&[side, side], &[1, side as isize], 0);
            let expected: Vec<_> = positions(&turned).map(|position| data[position]).collect();
            let view = View::<u64>::from_bytes(bytes, turned).unwrap();
            assert!(view.to_buffer(&device).unwrap().to_vec().unwrap() == expected);
        }
    }
    assert_error!(
        device.upload_bytes::<u32>(&[0; 7]),
        Error::PartialElement { bytes: 7, element: 4 }
    );
    assert_error!(device.upload_bytes::<()>(&[]), Error::ZeroSizedElement(_));
    let two = Layout::dense(&[2]).unwrap();
    assert_error!(View::<u32>::from_bytes(&[0; 7], two), Error::OutOfBounds { len: 1, .. });
}

pub fn adopting_and_lending(target: Target) {
    let (device, data) = (target.device(), counting(1000));
    let start = data.as_ptr();
    let mut buffer = device.adopt(data).unwrap();
    buffer.slice_mut(..2).unwrap().write(&[7, 8]).unwrap();
    if device.is_cpu() {
        assert_eq!((buffer.as_slice().unwrap().as_ptr(), device.stats().device.live), (start, 0));
        buffer.as_mut_slice().unwrap()[2] = 9;
        assert_eq!(buffer.try_clone().unwrap().as_slice().unwrap()[..4], [7, 8, 9, 3]);
        assert_eq!(device.zeros::<u64>(0).unwrap().as_slice().unwrap(), []);
    } else if target.is_in_host_memory() {
        assert_eq!(buffer.as_slice().unwrap()[..3], [7, 8, 2]);
    } else {
        assert_error!(buffer.as_slice(), Error::NotOnHost(_));
        assert_error!(buffer.as_mut_slice(), Error::NotOnHost(_));
        let full = target.open(Device::builder().device_limit(0));
        let Rejected { error, value } = full.adopt(vec![1, 2]).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }) && value == [1, 2]);
    }
    let back = buffer.into_vec().unwrap();
    assert!(back[..2] == [7, 8] && back[3..] == counting(1000)[3..]);
    assert!(!device.is_cpu() || back.as_ptr() == start);
    assert_error!(device.adopt(vec![()]).map_err(Error::from), Error::ZeroSizedElement(_));
}

pub fn the_ring_is_bounded(target: Target) {
    let (device, data) = (&target.device(), &noise(13 * MIB));
    for len in [MIB / 2, MIB, 3 * MIB, 13 * MIB] {
        let round_trip = || device.upload(&data[..len]).unwrap().to_vec().unwrap() == data[..len];
        thread::scope(|scope| (0..40).for_each(|_| drop(scope.spawn(|| assert!(round_trip())))));
    }
    let pinned = device.stats().pinned;
    assert!(pinned.live == 0 && pinned.cached <= 64 * MIB, "{pinned:?}");
    if let Target::Fake(_) = target {
        assert!(fake::ledger().peak_pinned_bytes <= 64 * MIB);
    }
}

pub fn inside_a_rayon_pool(target: Target) {
    let (device, data) = (target.device(), noise(9 * MIB));
    for threads in [1, 4] {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let copies = pool.broadcast(|_| device.upload(&data).unwrap().to_vec().unwrap());
        assert!(copies == vec![data.clone(); threads]);
    }
}

/// The first copy of a burst takes another route than the later ones.
pub fn bursts(target: Target) {
    for len in [100_001, 300_000, MIB + 7] {
        let (device, data) = (target.device(), noise(len + 64));
        let mut buffer = device.upload(&data[..len]).unwrap();
        assert_eq!(device.stats().pinned.cached, 0);
        let mut outs = vec![vec![0; len]; 32];
        for (skip, out) in outs.iter_mut().enumerate() {
            buffer.write(&data[skip..][..len]).unwrap();
            buffer.read_into(out).unwrap();
        }
        assert!(outs.iter().enumerate().all(|(skip, out)| *out == data[skip..][..len]));
        assert_eq!(
            device.stats().pinned.cached > 0,
            !target.is_in_host_memory(),
            "the ring is used"
        );
    }
}

pub fn warming_up_pins_the_whole_ring(target: Target) {
    let (device, data) = (target.device(), noise(9 * MIB));
    device.warm_up().unwrap();
    let books = || [device.stats().pinned].map(|it| (it.live, it.cached, it.misses));
    let pinned = books();
    for len in [1000, 100_000, MIB, 9 * MIB] {
        for order in [layout(&[len], &[-1], len - 1), layout(&[len], &[1], 0)] {
            View::new(&data, order).unwrap().to_buffer(&device).unwrap().to_vec().unwrap();
            assert_eq!(books(), pinned, "{len} bytes");
        }
    }
}
