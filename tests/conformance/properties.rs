//! Seeded random copies between every two kinds of memory, blocking and on a stream, against the
//! naive loop.

use crate::Target;
use crate::common::{layout, positions};
use crate::random::{Devices, KINDS, Memory, random_data, random_layout, random_shape, sweep};
use bytemuck::Pod;
use fastrand::Rng;
use pitchline::{Device, Layout};

pub fn copy<T: Pod + Send>(
    device: &Devices,
    rng: &mut Rng,
    bytes: usize,
    kinds: &[(usize, usize)],
) {
    let shape = random_shape(rng, bytes.div_ceil(size_of::<T>()));
    let ((from, from_len), (to, to_len)) =
        (random_layout(rng, &shape, true), random_layout(rng, &shape, false));
    let (data, old) = (random_data::<T>(rng, from_len), random_data::<T>(rng, to_len));
    let mut expected = old.clone();
    positions(&from).zip(positions(&to)).for_each(|(from, to)| expected[to] = data[from]);
    for &(src, dst) in kinds {
        let pair = || (Memory::new(device, src, &data), Memory::new(device, dst, &old));
        let (memory, mut dst) = pair();
        let (src, mut view) = (memory.view(from.clone()), dst.view_mut(to.clone()));
        let plan = view.plan(&src).unwrap();
        view.copy_from(&src).unwrap_or_else(|error| panic!("{error}: {from:?} to {to:?}; {plan}"));
        assert!(dst.holds(&expected), "{from:?} to {to:?}; {plan}");

        let (src, dst) = pair();
        let stream = device.stream_builder().dma_only(rng.u8(..4) == 0).build().unwrap();
        if let Some(dst) = src.stream_to(&stream, &from, dst, &to, None) {
            assert!(dst.holds(&expected), "on a stream, {from:?} to {to:?}; {plan}");
        }
    }
}

pub fn fill<T: Pod>(device: &Devices, rng: &mut Rng, bytes: usize, kinds: &[(usize, usize)]) {
    let shape = random_shape(rng, bytes.div_ceil(size_of::<T>()));
    let (to, len) = random_layout(rng, &shape, false);
    let value = if rng.bool() { T::zeroed() } else { random_data(rng, 1)[0] };
    let old = random_data::<T>(rng, len);
    let mut expected = old.clone();
    positions(&to).for_each(|to| expected[to] = value);
    for &(_, kind) in kinds {
        let mut dst = Memory::new(device, kind, &old);
        dst.view_mut(to.clone()).fill(value).unwrap();
        assert!(dst.holds(&expected), "{to:?}");
    }
    let mut dst = Memory::new(device, kinds[0].1, &old);
    device.stream().unwrap().fill(&mut dst.view_mut(to.clone()), value).unwrap();
    assert!(dst.holds(&expected), "on a stream, {to:?}");
}

pub fn small_copies(target: Target) {
    sweep!(copy, target, 0..600, 0..18, KINDS);
}

pub fn chunked_copies(target: Target) {
    sweep!(copy, target, 1000..1032, 18..23, KINDS);
    sweep!(copy, target, 2002..2004, 24..25, KINDS);
}

pub fn fills(target: Target) {
    sweep!(fill, target, 3000..3160, 0..21, &KINDS[..3]);
}

/// The routes that the sweeps above rely on are taken, and print as documented.
pub fn plans_name_their_route(target: Target) {
    let (device, len) = (Devices::new(target), 1 << 22);
    let mut plain = Devices::new(target);
    plain.0 = Device::builder().dma_only(true).cuda(0).unwrap();
    let flat = layout(&[len], &[1], 0);
    let rows = layout(&[1024, 1024], &[2048, 1], 0);
    let planes = layout(&[4, 256, 1024], &[1 << 20, 2048, 1], 0);
    let transposed = layout(&[1024, 1024], &[1, 1024], 0);
    let small = layout(&[64, 64], &[1, 64], 0);
    let (tiny, tile) = (layout(&[4], &[1], 0), layout(&[8, 8], &[16, 1], 0));
    let interleaved = layout(&[1024, 2, 1024], &[1024, (1 << 20) + 3, 1], 0);
    for (device, strided, (src, dst), route) in [
        (&device, &tiny, (2, 0), "DMA"),
        (&device, &tiny, (0, 1), "DMA"),
        (&device, &tiny, (0, 2), "DMA > host unpack"),
        (&device, &tile, (0, 1), "2D DMA"),
        (&device, &tile, (2, 0), "host pack > 2D DMA"),
        (&device, &interleaved, (0, 1), "pack kernel > DMA"),
        (&device, &interleaved, (1, 0), "DMA > unpack kernel"),
        (&plain, &interleaved, (0, 1), "2 x 2D DMA"),
        (&device, &flat, (1, 0), "DMA"),
        (&device, &flat, (2, 0), "host pack > DMA"),
        (&device, &flat, (0, 2), "DMA > host unpack"),
        (&device, &rows, (0, 1), "2D DMA"),
        (&device, &planes, (1, 0), "3D DMA"),
        (&device, &rows, (0, 2), "2D DMA > host unpack"),
        (&device, &transposed, (0, 1), "pack kernel > DMA"),
        (&device, &transposed, (1, 0), "DMA > unpack kernel"),
        (&device, &transposed, (2, 0), "host pack > DMA > unpack kernel"),
        (&device, &transposed, (0, 0), "kernel"),
        (&device, &small, (0, 1), "kernel"),
        (&device, &small, (0, 2), "kernel > host unpack"),
        (&device, &transposed, (1, 2), "host copy"),
        (&plain, &transposed, (0, 1), "DMA > host unpack"),
        (&plain, &transposed, (0, 0), "DMA through the host"),
    ] {
        let dense = Layout::dense(strided.shape()).unwrap();
        let (from, to) = if src == 0 { (strided.clone(), dense) } else { (dense, strided.clone()) };
        let [src, mut dst] = [src, dst].map(|kind| Memory::new(device, kind, &vec![0u32; len]));
        assert_eq!(dst.view_mut(to).plan(&src.view(from)).unwrap().stages(), route);
    }
}
