//! What a device says of itself, of its copies, and of copies to come.

use crate::Target;
use crate::common::{counting, layout};
use crate::random::{Devices, Memory, random_layout, random_shape};
use fastrand::Rng;
use pitchline::{Capabilities, Device, Direction, Layout, Route, View, ViewMut};
use std::ops::ControlFlow;
use std::time::Duration;

const MIB: usize = 1 << 20;

pub fn a_gpu_describes_itself(target: Target) {
    let device = target.device();
    let info = device.info();
    assert_eq!(Device::enumerate().unwrap()[0], *info);
    let parts = info.uuid.as_ref().unwrap().split('-').map(str::len);
    assert!(parts.eq([8, 4, 4, 4, 12]) && info.driver_version.unwrap() >= (11, 4));
    assert!((1..=info.total_memory.unwrap()).contains(&device.free_memory().unwrap().unwrap()));
    let usual = Capabilities::MAPPING | Capabilities::REGISTRATION | Capabilities::COPY_ENGINE;
    assert!(info.capabilities.contains(usual) && info.copy_engines > 0, "{}", info.capabilities);
    assert!(device.can_reach(&target.device()).unwrap());
    assert!(!device.can_reach(&Device::cpu()).unwrap());
}

pub fn copies_are_counted(target: Target) {
    let device = target.device();
    let (mut buffer, stream) = (device.upload(&counting(MIB)).unwrap(), device.stream().unwrap());
    device.reset_stats();
    assert!(device.stats().routes.is_empty());

    let small = || (0..500).for_each(|_| drop(buffer.slice(..1).unwrap().read().unwrap()));
    std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(small))));
    stream.read(&buffer.as_view()).unwrap().wait().unwrap();
    stream.to_vec(&buffer.as_view()).unwrap().wait().unwrap();
    device.read_many(&[3, 4, 5].map(|len| buffer.slice(..len).unwrap())).unwrap();
    buffer.view(layout(&[1024, 1024], &[1, 1024], 0)).unwrap().to_buffer(&device).unwrap();
    buffer.write(&counting(MIB)).unwrap();
    buffer.fill(7).unwrap();
    assert!(buffer.write(&[1]).is_err());
    let (large, give_up) = (vec![0u8; 20 * MIB], |_| ControlFlow::Break(()));
    assert!(View::from_slice(&large).unwrap().with_progress(&give_up).to_buffer(&device).is_err());

    let stats = device.stats();
    for (direction, copies, bytes, errors) in [
        (Direction::Download, 10_003, 40_000 + 8 * MIB + 48, 0),
        (Direction::OnDevice, 1, 4 * MIB, 0),
        (Direction::Upload, 1, 4 * MIB, 1),
    ] {
        let all = stats.transfers(|it, _| it == direction);
        assert_eq!((all.copies, all.bytes, all.errors), (copies, bytes as u64, errors), "{stats}");
        assert!(all.bandwidth().is_some(), "{stats}");
    }
    assert_eq!(stats.transfers(|_, route| route == Route::Batch).bytes, 48);
}

pub fn routes_are_told_apart(target: Target) {
    let mut device = Devices::new(target);
    let (flat, transposed) = (layout(&[MIB], &[1], 0), layout(&[1024, 1024], &[1, 1024], 0));
    let check = |device: &Devices, from: &Layout, kinds: [usize; 2], expected| {
        let [src, mut dst] = kinds.map(|kind| Memory::new(device, kind, &counting(MIB)));
        device.reset_stats();
        dst.view_mut(flat.clone()).copy_from(&src.view(from.clone())).unwrap();
        let taken: Vec<_> = device.stats().routes.iter().map(|row| (row.0, row.1)).collect();
        assert_eq!(taken, [expected]);
    };
    check(&device, &flat, [1, 0], (Direction::Upload, Route::Dma));
    check(&device, &flat, [0, 2], (Direction::Download, Route::Ring));
    check(&device, &transposed, [0, 1], (Direction::Download, Route::Scratch));
    check(&device, &transposed, [0, 0], (Direction::OnDevice, Route::Kernel));
    check(&device, &transposed, [2, crate::random::MAPPED], (Direction::OnHost, Route::Host));
    device.0 = target.open(Device::builder().pinned_limit(0));
    check(&device, &flat, [2, 0], (Direction::Upload, Route::Fallback));
}

pub fn pools_are_counted(target: Target) {
    let device = target.device();
    let counts = || {
        let pool = device.stats().device;
        (pool.live / MIB, pool.cached / MIB, pool.peak / MIB, pool.hits, pool.misses)
    };
    let two = [0; 2].map(|_| device.zeros::<u8>(MIB).unwrap());
    assert_eq!(counts(), (2, 0, 2, 0, 2));
    drop(two);
    (0..5).for_each(|_| drop(device.zeros::<u8>(MIB).unwrap()));
    let _one = device.zeros::<u8>(MIB).unwrap();
    assert_eq!(counts(), (1, 1, 2, 6, 2));
    device.trim();
    assert_eq!(counts(), (1, 0, 2, 6, 2));
    device.reset_stats();
    assert_eq!(counts(), (1, 0, 1, 0, 0));
}

/// How close they come is for the benchmarks.
pub fn estimates_touch_nothing(target: Target) {
    let (device, rng) = (Devices::new(target), &mut Rng::with_seed(1));
    for kinds in [[0, 0], [0, 1], [2, 0], [0, 2]].repeat(3) {
        let shape = random_shape(rng, 1000);
        let ((from, from_len), (to, to_len)) =
            (random_layout(rng, &shape, true), random_layout(rng, &shape, false));
        let (src, mut dst) = (
            Memory::new(&device, kinds[0], &vec![7; from_len]),
            Memory::new(&device, kinds[1], &counting(to_len)),
        );
        let plan = dst.view_mut(to).plan(&src.view(from)).unwrap();
        drop(src);
        device.reset_stats();
        assert!(!plan.estimate().unwrap().is_zero());
        assert!(device.stats().routes.is_empty() && dst.holds(&counting(to_len)));
    }
    // A vast copy is not made, and needs no more memory than a large one.
    let row = device.zeros::<[u32; 4]>(MIB).unwrap();
    let vast = row.view(layout(&[1 << 20, MIB], &[0, 1], 0)).unwrap();
    assert!(vast.read_plan().unwrap().estimate().unwrap() > Duration::from_secs(1));
    assert!(device.stats().pinned.peak < 256 * MIB);
    let empty = ViewMut::<u8>::from_slice(&mut []).unwrap().plan(&View::from_slice(&[]).unwrap());
    assert_eq!(empty.unwrap().estimate(), Ok(Duration::ZERO));
}
