//! Allocation, limits and threads.

use crate::common::{counting, fake, layout, positions};
use crate::{Target, assert_error};
use bytemuck::{Pod, Zeroable};
use pitchline::{Device, Error, Memory, PoolStats};
use std::thread;

const MIB: usize = 1 << 20;

fn held(pool: PoolStats) -> usize {
    pool.live + pool.cached
}

/// Reads, writes and copies a transposed square.
fn transpose_every_way(device: &Device, side: usize) {
    let (data, turned) = (counting(side * side), layout(&[side, side], &[1, side as isize], 0));
    let expected: Vec<_> = positions(&turned).map(|position| position as u32).collect();
    let (buffer, mut other) = (device.upload(&data).unwrap(), device.zeros(data.len()).unwrap());
    let view = buffer.view(turned.clone()).unwrap();
    let read = view.read().unwrap();
    assert!(*read == expected && view.to_vec().unwrap() == expected);
    other.view_mut(turned).unwrap().write(&read).unwrap();
    assert!(other.to_vec().unwrap() == data);
    other.copy_from(&view).unwrap();
    assert!(other.to_vec().unwrap() == expected);
}

pub fn new_memory_is_zeroed(target: Target) {
    let device = target.device();
    for len in [1, 1000, MIB + 1, 1000, MIB + 1] {
        let (mut buffer, mut pinned) =
            (device.zeros::<u8>(len).unwrap(), device.pinned::<u8>(len).unwrap());
        assert!(buffer.to_vec().unwrap().iter().chain(&*pinned).all(|&byte| byte == 0));
        buffer.fill(0xAA).unwrap();
        pinned.fill(0xAA);
    }
    // One pool serves every element type.
    let before = held(device.stats().device);
    let _reused = device.zeros::<f32>(MIB / 4 + 1).unwrap();
    assert_eq!(held(device.stats().device), before);
}

pub fn rounding_wastes_little(target: Target) {
    let device = target.device();
    for len in [9 * MIB, 36 * MIB, 1024 * MIB + 1] {
        let block = device.pinned::<u8>(len).unwrap();
        assert!((len..=len + len / 8).contains(&held(device.stats().pinned)));
        drop(block);
        device.trim();
    }
}

pub fn the_limit_holds(target: Target) {
    const LIMIT: usize = 64 * MIB;
    let device = target.open(Device::builder().device_limit(LIMIT).pinned_limit(LIMIT));
    let assert_books = || {
        let (on_device, pinned) = (held(device.stats().device), held(device.stats().pinned));
        assert!(on_device <= LIMIT && pinned <= LIMIT);
        if let Target::Fake(_) = target {
            let ledger = fake::ledger();
            assert_eq!((ledger.device_bytes, ledger.pinned_bytes), (on_device, pinned));
            assert!(ledger.peak_device_bytes <= LIMIT && ledger.peak_pinned_bytes <= LIMIT);
        }
    };
    let (mut rng, mut live, mut refused) = (fastrand::Rng::with_seed(7), Vec::new(), 0);
    for _ in 0..10_000 {
        let bits = if rng.u8(..32) == 0 { 25 } else { rng.u32(..20) };
        let len = rng.usize(1..=1 << bits);
        match device.zeros::<u8>(len).and_then(|buffer| Ok((buffer, device.pinned::<u8>(len)?))) {
            Ok(pair) => live.push(pair),
            Err(Error::OutOfMemory { limit: LIMIT, .. }) => refused += 1,
            Err(error) => panic!("{error}"),
        }
        assert_books();
        if live.len() > 100 {
            live.swap_remove(rng.usize(..100));
        }
    }
    assert!((1..1000).contains(&refused), "{refused} refusals");
    drop(live);
    device.trim();
    assert_books();
    assert_eq!((held(device.stats().device), held(device.stats().pinned)), (0, 0));
}

pub fn the_cache_makes_way(target: Target) {
    let device = target.open(Device::builder().pinned_limit(100 * MIB));
    let pin = |mib| device.pinned::<u8>(mib * MIB);
    drop([10; 10].map(|mib| pin(mib).unwrap()));
    let sixty = pin(60).unwrap();
    let (requested, live, cached, limit) = (200 * MIB, 60 * MIB, 40 * MIB, 100 * MIB);
    let refusal = Error::OutOfMemory {
        memory: Memory::Pinned,
        requested,
        live,
        cached,
        limit,
        largest: None,
    };
    assert_eq!(pin(200).unwrap_err(), refusal);
    drop(sixty);
    // Rounding never causes a refusal.
    let _all = pin(100).unwrap();
    assert_error!(device.pinned::<u8>(1), Error::OutOfMemory { .. });
}

pub fn small_blocks_fill_a_small_limit(target: Target) {
    let device = target.open(Device::builder().device_limit(MIB));
    let blocks: Vec<_> = (1..=55).map(|i| device.zeros::<u8>(i * 512).unwrap()).collect();
    assert!(blocks.iter().map(|block| block.len()).sum::<usize>() > 3 * MIB / 4);
}

pub fn copies_survive_full_pools(target: Target) {
    for side in [64, 1024] {
        let (no_scratch, all) = (2 * 4 * side * side, usize::MAX);
        for (device_limit, pinned_limit) in [(no_scratch, all), (all, 0), (no_scratch, 0)] {
            let device = target
                .open(Device::builder().device_limit(device_limit).pinned_limit(pinned_limit));
            transpose_every_way(&device, side);
            assert_eq!(device.stats().pageable_fallbacks > 0, pinned_limit == 0);
        }
    }
}

pub fn small_reads_leave_a_full_pool_alone(target: Target) {
    let device = target.open(Device::builder().pinned_limit(8 * MIB));
    let buffer = device.upload(&[1u8, 2, 3, 4]).unwrap();
    drop(device.pinned::<u8>(8 * MIB).unwrap());
    assert_eq!(buffer.to_vec().unwrap(), [1, 2, 3, 4]);
    assert_eq!(buffer.view(layout(&[2], &[2], 1)).unwrap().to_vec().unwrap(), [2, 4]);
    assert_eq!(held(device.stats().pinned), 8 * MIB);
}

pub fn scratch_is_bounded(target: Target) {
    const ROW_SLAB: usize = 64 << 10;
    let device = target.device();
    let row = device.upload(&[[1u32, 2, 3, 4]; 16]).unwrap();
    for rows in [1 << 15, 1 << 16, 3 << 16] {
        let read = || {
            let read = row.view(layout(&[rows, 16], &[0, -1], 15)).unwrap().read().unwrap();
            assert!(read.len() == rows * 16 && read.iter().all(|&word| word == [1, 2, 3, 4]));
        };
        thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(read))));
    }
    assert!(held(device.stats().device) <= 64 * MIB + ROW_SLAB);
}

pub fn elements_are_aligned(target: Target) {
    #[repr(C, align(8192))]
    #[derive(Clone, Copy)]
    struct Page([u8; 8192]);
    // SAFETY: it is bytes, with no padding.
    unsafe impl Zeroable for Page {}
    // SAFETY: as above.
    unsafe impl Pod for Page {}

    let device = target.device();
    let buffer = device.upload(&[Page([3; 8192]); 3]).unwrap();
    for read in [0, 1, 1, 2, 3].map(|len| buffer.slice(..len).unwrap().read().unwrap()) {
        assert!(read.as_ptr().is_aligned() && read.iter().all(|page| page.0 == [3; 8192]));
    }
}

pub fn fresh_threads(target: Target) {
    fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
        thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    let device = target.device();
    let mut buffer = elsewhere(move || device.zeros::<u32>(100).unwrap());
    elsewhere(|| buffer.write(&counting(100)).unwrap());
    assert_eq!(*elsewhere(|| buffer.read().unwrap()), counting(100));
    elsewhere(move || drop(buffer));
}

pub fn concurrent_copies(target: Target) {
    let device = &target.open(Device::builder().pinned_limit(24 * MIB));
    thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                for side in [30, 800, 300] {
                    transpose_every_way(device, side + 31 * thread);
                    device.trim();
                }
            });
        }
    });
    assert_eq!((device.stats().device.live, device.stats().pinned.live), (0, 0));
}
