//! Registered, mapped, write-combined and aligned memory.

use crate::batches::blocks;
use crate::common::{counting, fake, layout};
use crate::order::Stall;
use crate::properties::{copy, fill};
use crate::random::{MAPPED, REGISTERED, sweep};
use crate::{Target, assert_error};
use fastrand::Rng;
use pitchline::{Capabilities, Device, Error, Memory, Rejected, Route, View};

const MIB: usize = 1 << 20;

/// Asserts that `data` uploads correctly, and returns whether it went straight.
fn goes_straight(device: &Device, data: &View<'_, u32>) -> bool {
    device.reset_stats();
    let buffer = data.to_buffer(device).unwrap();
    let straight = device.stats().transfers(|_, route| route.is_direct()).copies == 1;
    assert!(buffer.to_vec().unwrap() == data.to_vec().unwrap());
    straight
}

pub fn random_registered_copies(target: Target) {
    let registered = [(0, REGISTERED), (REGISTERED, 0)];
    sweep!(copy, target, 0..40, 0..21, &registered);
    sweep!(blocks, target, 100..116, 0..20, &registered);
}

pub fn random_mapped_copies(target: Target) {
    let device = target.device();
    if !device.info().capabilities.contains(Capabilities::MAPPING) {
        return assert_error!(
            device.mapped::<u8>(1),
            Error::Unsupported { needs: Capabilities::MAPPING, .. }
        );
    }
    let mapped =
        [(0, MAPPED), (2, MAPPED), (MAPPED, MAPPED), (MAPPED, 0), (MAPPED, 1), (MAPPED, 2)];
    sweep!(copy, target, 200..240, 0..21, &mapped);
    sweep!(blocks, target, 300..316, 0..20, &mapped);
    sweep!(fill, target, 400..432, 0..18, &mapped[..1]);
}

pub fn memory_is_given_back(target: Target) {
    let (device, data) = (target.device(), counting(MIB));
    let (stream, address) = (device.stream().unwrap(), data.as_ptr());
    let registered = device.register(data).unwrap();
    assert_eq!(device.stats().pinned.live, 4 * MIB);
    assert!(goes_straight(&device, &View::from_slice(&registered[3..]).unwrap()));
    let (buffer, registered) = stream.upload(registered).unwrap().wait().unwrap();
    let data = registered.release();
    assert!(data.as_ptr() == address && data == buffer.to_vec().unwrap());
    assert_eq!(device.stats().pinned.live, 0);

    let boxed = data.into_boxed_slice();
    let boxed: Box<[u32]> = device.register(boxed).unwrap().release();
    assert_eq!((boxed.as_ptr(), boxed.len()), (address, MIB));
    assert!(device.register(Vec::<u8>::new()).unwrap().release().is_empty());
    assert_error!(device.register(vec![(); 3]), Rejected { error: Error::ZeroSizedElement(_), .. });

    // Dropped in flight, it stays pinned and whole until the copy has landed.
    let (mut buffer, registered) =
        (device.zeros::<u32>(MIB).unwrap(), device.register(boxed).unwrap());
    let stall = Stall::new(target, &device, &stream);
    drop(stream.write(&mut buffer.as_view_mut(), registered).unwrap());
    drop(stall);
    assert!(buffer.to_vec().unwrap() == counting(MIB));
}

pub fn dropped_registrations_are_bounded(target: Target) {
    let device = target.open(Device::builder().pinned_limit(10 * MIB));
    for _ in 0..8 {
        drop(device.register(counting(MIB)).unwrap());
        let pool = device.stats().pinned;
        assert!(pool.live == 0 && (4 * MIB..=8 * MIB).contains(&pool.cached), "{pool:?}");
    }
    let Rejected { error, value } = device.register(counting(3 * MIB)).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { memory: Memory::Pinned, .. }));
    assert!(value == counting(3 * MIB));
    // A user's memory is never handed out again.
    let _block = device.pinned::<u32>(MIB).unwrap();
    assert_eq!(device.stats().pinned.hits, 0);
    device.trim();
    assert_eq!(device.stats().pinned.cached, 0);
}

pub fn ranges_are_pinned_once(target: Target) {
    let (device, mut data) = (target.device(), counting(3 * MIB));
    let (mut pinned, start) = (device.pinned::<u32>(100).unwrap(), data.as_mut_ptr());
    // SAFETY: the vector outlives each registration, and the other ranges are refused.
    let register = |start: *mut u32, len| unsafe {
        device.register_range(std::ptr::slice_from_raw_parts_mut(start, len))
    };
    let range = |from, to| register(start.wrapping_add(from), to - from);
    let parts = [range(5, MIB + 1).unwrap(), range(MIB + 1, 2 * MIB).unwrap()];
    for (from, to) in [(5, MIB + 1), (0, 6), (2 * MIB - 1, 3 * MIB), (9, 10), (0, 3 * MIB)] {
        assert_error!(range(from, to), Error::AlreadyRegistered { .. });
    }
    assert_error!(register(pinned.as_mut_ptr(), 100), Error::AlreadyRegistered { .. });
    assert_error!(register(std::ptr::null_mut(), 1), Error::BadAddress { .. });
    assert_error!(
        register(std::ptr::without_provenance_mut(usize::MAX - 3), 9),
        Error::BadAddress { .. }
    );

    // Copies that leave a range, or cross from one to the next, are staged.
    assert!(goes_straight(&device, &View::from_slice(&data[5..=MIB]).unwrap()));
    let stream = device.stream().unwrap();
    for (from, to) in [(0, MIB), (5, 2 * MIB), (MIB + 1, 3 * MIB), (MIB - 9, MIB + 9)] {
        let (len, slice) = (to - from, &data[from..to]);
        for order in [layout(&[len], &[1], 0), layout(&[len], &[-1], len - 1)] {
            let view = View::new(slice, order).unwrap();
            goes_straight(&device, &view);
            let many = device.upload_many(&[view.clone(), view.clone(), view.clone()]).unwrap();
            assert!(stream.to_vec(&many[2].as_view()).unwrap().wait() == view.to_vec());
        }
    }
    drop(parts);
    drop(range(0, 3 * MIB).unwrap());
    assert!(data == counting(3 * MIB));
}

pub fn a_read_only_file(target: Target) {
    let device = target.device();
    let file = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
    // SAFETY: a running program's file does not change.
    let map = unsafe { memmap2::MmapOptions::new().len(MIB).map_copy_read_only(&file) }.unwrap();
    // SAFETY: the mapping outlives the registration, and is only read.
    let registration = unsafe { device.register_read_only(&raw const map[..]) };
    if !device.info().capabilities.contains(Capabilities::READ_ONLY_REGISTRATION) {
        return assert_error!(registration, Error::Unsupported { .. });
    }
    let _registration = registration.unwrap();
    assert!(goes_straight(&device, &View::from_bytes(&map, layout(&[MIB / 4], &[1], 0)).unwrap()));
}

pub fn write_combined_memory(target: Target) {
    let device = target.device();
    let mut combined = device.write_combined::<u32>(MIB).unwrap();
    assert!(combined.as_view().to_buffer(&device).unwrap().to_vec().unwrap() == vec![0; MIB]);
    combined.write(&counting(MIB)).unwrap();
    combined.view_mut(layout(&[2], &[-1], 1)).unwrap().write(&[7, 8]).unwrap();
    let stream = device.stream().unwrap();
    device.reset_stats();
    let (buffer, combined) = stream.upload(combined).unwrap().wait().unwrap();
    assert_eq!(device.stats().transfers(|_, route| route == Route::Ring).copies, 0);
    assert_eq!(buffer.slice(..3).unwrap().to_vec().unwrap(), [8, 7, 2]);

    // Plain pinned memory is never write-combined, also when that is cached.
    device.trim();
    drop(combined);
    device.reset_stats();
    let _plain = device.pinned::<u32>(MIB).unwrap();
    assert_eq!(device.stats().pinned.hits, 0);
    if let Target::Fake(_) = target {
        assert_eq!(fake::ledger().write_combined_bytes, 4 * MIB);
    }
}

pub fn chosen_alignments(target: Target) {
    let device = target.device();
    let mut kept = Vec::new();
    for (align, len) in [(1, 3), (512, 1), (4096, 1000), (4096, 1000), (2 * MIB, 5), (4096, 0)] {
        let mut pinned = device.pinned_aligned::<u16>(len, align).unwrap();
        assert!(pinned.as_ptr().addr().is_multiple_of(align.max(2)) && *pinned == vec![0; len]);
        let mut buffer = device.zeros_aligned::<u16>(len, align).unwrap();
        pinned.fill(9);
        buffer.write(&pinned).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), vec![9; len]);
        kept.push((pinned, buffer));
    }
    for align in [0, 3, 1 << 31, usize::MAX] {
        assert_error!(device.pinned_aligned::<u8>(1, align), Error::BadAlignment(_));
        assert_error!(device.zeros_aligned::<u8>(1, align), Error::BadAlignment(_));
    }
}
