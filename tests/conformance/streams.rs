//! What streams take, give back and refuse.

use crate::common::{counting, eventually, layout};
use crate::order::Stall;
use crate::{Target, assert_error};
use pitchline::{Bytes, Device, Error, Memory, Rejected, Stats, View, ViewMut};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread;

const MIB: usize = 1 << 20;

pub fn sources_come_back(target: Target) {
    let stream = target.device().stream().unwrap();
    for len in [0, 5, MIB] {
        let data = counting(len);
        let (buffer, data) = stream.upload(data).unwrap().wait().unwrap();
        assert!(stream.to_vec(&buffer.as_view()).unwrap().wait().unwrap() == data);

        let file = Arc::new([&[0u8; 3], bytemuck::cast_slice(&data)].concat());
        let pending = stream.upload::<u32, _>(Bytes(file.clone(), 3..file.len())).unwrap();
        assert!(pending.wait().unwrap().0.to_vec().unwrap() == data);
        drop(stream.upload::<u8, _>(file.clone()).unwrap());
        assert!(eventually(|| Arc::strong_count(&file) == 1));
    }
}

/// A small read is in two parts, and what follows it on the stream follows both.
pub fn small_reads_land_in_order(target: Target) {
    let device = target.device();
    let stream = device.stream().unwrap();
    for len in [1, 1000, 32 << 10] {
        let (mut src, mut dst) =
            (device.upload(&counting(len)).unwrap(), device.zeros(len).unwrap());
        let (mut between, reversed) = (vec![9u32; len], layout(&[len], &[-1], len - 1));
        let start = between.as_mut_ptr();
        device.reset_stats();
        // SAFETY: only the stream uses the memory, in order, until it is synchronised.
        unsafe {
            let mut down = ViewMut::from_raw(start, reversed.clone()).unwrap();
            drop(stream.copy(&mut down, &src.as_view()).unwrap());
            let up = View::from_raw(start, reversed).unwrap();
            drop(stream.copy(&mut dst.as_view_mut(), &up).unwrap());
        }
        src.zero().unwrap();
        stream.synchronize().unwrap();
        let all = device.stats().transfers(|_, _| true);
        assert_eq!((all.copies, all.bytes), (2, 8 * len as u64));
        assert!(between.iter().rev().eq(&counting(len)) && dst.to_vec().unwrap() == counting(len));
    }
}

pub fn bad_arguments_give_the_memory_back(target: Target) {
    let device = target.device();
    let (stream, mut buffer) = (device.stream().unwrap(), device.upload(&[1u32, 2, 3]).unwrap());
    let Rejected { error, value } =
        stream.write(&mut buffer.as_view_mut(), vec![7, 8]).unwrap_err();
    assert_eq!((error, value), (Error::LengthMismatch { src: 2, dst: 3 }, vec![7, 8]));
    let repeats = (vec![9; 3], layout(&[3], &[0], 0));
    let Rejected { error, value } = stream.read_into(&buffer.as_view(), repeats).unwrap_err();
    assert!(matches!(error, Error::Overlap { .. }) && value.0 == [9; 3]);

    let upload = |range| stream.upload::<u32, _>(Bytes(vec![0u8; 9], range)).map_err(Error::from);
    assert_error!(upload(1..10), Error::BadRange { .. });
    assert_error!(upload(0..9), Error::PartialElement { .. });
    assert_error!(stream.upload(vec![()]).map_err(Error::from), Error::ZeroSizedElement(_));
    assert_error!(stream.zeros::<u8>(1 << 58), Error::OutOfMemory { .. });
    assert_error!(stream.read(&View::from_slice(&[1]).unwrap()), Error::BorrowedHostMemory);
    assert_error!(
        stream.zero(&mut ViewMut::from_slice(&mut [1]).unwrap()),
        Error::BorrowedHostMemory
    );
    let watcher = |_| ControlFlow::Continue(());
    assert_error!(
        stream.read(&buffer.as_view().with_progress(&watcher)),
        Error::ProgressUnsupported
    );
    if !device.is_cpu() {
        let foreign = Device::cpu().upload(&[1]).unwrap();
        assert_error!(stream.read(&foreign.as_view()), Error::WrongDevice { .. });
        assert_error!(device.read_many(&[foreign.as_view()]), Error::WrongDevice { .. });
    }
    assert_eq!(buffer.to_vec().unwrap(), [1, 2, 3]);
}

pub fn lending_waits_for_streams(target: Target) {
    let device = target.device();
    let (stream, mut buffer) = (device.stream().unwrap(), device.adopt(vec![1u8; MIB]).unwrap());
    let stall = || drop(Stall::new(target, &device, &stream));
    if device.is_cpu() {
        stall();
        stream.fill(&mut buffer.as_view_mut(), 2).unwrap();
        assert_eq!(buffer.as_slice().unwrap()[MIB - 1], 2);
        stall();
        let read = stream.read(&buffer.as_view()).unwrap();
        buffer.as_mut_slice().unwrap().fill(3);
        assert_eq!(read.wait().unwrap()[0], 2);
    }
    stall();
    stream.fill(&mut buffer.as_view_mut(), 4).unwrap();
    assert!(buffer.into_vec().unwrap() == vec![4; MIB]);
}

pub fn a_full_pool_waits_for_memory_in_flight(target: Target) {
    let device = target.open(Device::builder().device_limit(8 * MIB));
    let stream = device.stream().unwrap();
    let shared = Arc::new(device.pinned::<u8>(6 * MIB).unwrap());
    for round in 0..20u8 {
        let mut buffer = device.zeros(6 * MIB).unwrap();
        stream.fill(&mut buffer.as_view_mut(), round).unwrap();
        drop(buffer);
        stream.upload::<u8, _>(shared.clone()).unwrap();
    }
    device.trim();
    assert_eq!((device.stats().device.live, device.stats().device.cached), (0, 0));
}

pub fn reserved_memory_serves_a_loop(target: Target) {
    let device = target.device();
    for memory in [Memory::Device, Memory::Pinned] {
        device.reserve(memory, 3 * MIB, 2).unwrap();
    }
    let (reserved, stream) = (device.stats(), device.stream().unwrap());
    for _ in 0..10 {
        let buffers = [0; 2].map(|_| device.zeros::<u8>(3 * MIB).unwrap());
        let reads = buffers.each_ref().map(|buffer| stream.read(&buffer.as_view()).unwrap());
        assert!(reads.into_iter().all(|read| read.wait().unwrap()[MIB] == 0));
    }
    let books = |stats: Stats| {
        [stats.device, stats.pinned, stats.pageable].map(|it| (it.live, it.cached, it.misses))
    };
    assert_eq!((books(device.stats()), reserved.device.cached), (books(reserved.clone()), 6 * MIB));
    assert_error!(device.reserve(Memory::Device, usize::MAX, 2), Error::Overflow(_));
    device.reserve(Memory::Device, 0, usize::MAX).unwrap();
}

pub fn tasks_on_many_threads_share_streams(target: Target) {
    let device = &target.device();
    let streams = &[0; 2].map(|_| device.stream().unwrap());
    let task = |id: usize| async move {
        for (round, len) in [10, 20_000, 300_000].into_iter().cycle().take(12).enumerate() {
            let data = vec![(id * 100 + round) as u32; len];
            let mut buffer = streams[0].zeros(len).unwrap().await.unwrap();
            let write = streams[round % 2].write(&mut buffer.as_view_mut(), data).unwrap();
            let read = streams[id % 2].read(&buffer.view(layout(&[len], &[-1], len - 1)).unwrap());
            drop(buffer);
            assert!(*read.unwrap().await.unwrap() == write.await.unwrap());
        }
    };
    let run =
        |id| tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(task(id));
    thread::scope(|scope| (0..4).for_each(|id| drop(scope.spawn(move || run(id)))));
    assert!(eventually(|| (device.stats().device.live, device.stats().pinned.live) == (0, 0)));
}
