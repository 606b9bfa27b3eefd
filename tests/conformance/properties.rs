//! Seeded random copies between every two kinds of memory, against the naive loop.

use crate::Target;
use crate::common::{layout, positions};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fastrand::Rng;
use pitchline::{Buffer, Device, Layout, Pinned, View, ViewMut};

enum Memory<T> {
    Device(Buffer<T>),
    Pinned(Pinned<T>),
    Pageable(Vec<T>),
}

impl<T: Pod> Memory<T> {
    fn new(device: &Device, kind: usize, data: &[T]) -> Self {
        match kind {
            0 => Self::Device(device.upload(data).unwrap()),
            1 => {
                let mut pinned = device.pinned(data.len()).unwrap();
                pinned.copy_from_slice(data);
                Self::Pinned(pinned)
            }
            _ => Self::Pageable(data.to_vec()),
        }
    }

    fn view(&self, layout: Layout) -> View<'_, T> {
        let view = match self {
            Self::Device(buffer) => buffer.view(layout),
            Self::Pinned(data) => View::new(data, layout),
            Self::Pageable(data) => View::new(data, layout),
        };
        view.unwrap()
    }

    fn view_mut(&mut self, layout: Layout) -> ViewMut<'_, T> {
        let view = match self {
            Self::Device(buffer) => buffer.view_mut(layout),
            Self::Pinned(data) => ViewMut::new(data, layout),
            Self::Pageable(data) => ViewMut::new(data, layout),
        };
        view.unwrap()
    }

    fn holds(&self, expected: &[T]) -> bool {
        let all = self.view(layout(&[expected.len()], &[1], 0)).to_vec().unwrap();
        cast_slice::<T, u8>(&all) == cast_slice::<T, u8>(expected)
    }
}

fn random_data<T: Pod>(rng: &mut Rng, len: usize) -> Vec<T> {
    let mut data = vec![T::zeroed(); len];
    rng.fill(cast_slice_mut(&mut data));
    data
}

/// Up to six axes, with close to `len` elements.
fn random_shape(rng: &mut Rng, mut len: usize) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.usize(..6) {
        let most = [4, 16, 300][rng.usize(..3)].min(len);
        let axis = if rng.bool() { rng.usize(1..=most) } else { 1 << rng.u32(..=most.ilog2()) };
        shape.push(axis);
        len /= axis;
    }
    shape.push(len);
    rng.shuffle(&mut shape);
    shape
}

/// A padded, permuted and flipped layout, and the length of its memory. A source may also repeat.
fn random_layout(rng: &mut Rng, shape: &[usize], source: bool) -> (Layout, usize) {
    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    if rng.u8(..3) == 0 {
        rng.shuffle(&mut order);
    }
    let tidy = rng.u8(..4) == 0;
    let (mut strides, mut step) = (vec![0; shape.len()], 1);
    let mut offset = if rng.bool() { 0 } else { rng.usize(..20) };
    let mut last = offset;
    for axis in order {
        let (stride, sign) = match if tidy { u8::MAX } else { rng.u8(..16) } {
            0 => (step * 2, 1),
            1 | 2 => (step + rng.usize(..step / 2 + 3), 1),
            3 => (step.next_multiple_of(4), 1),
            4 | 5 => (step, -1),
            6 if source => (0, 1),
            7 if source => (rng.usize(..=step), -1),
            _ => (step, 1),
        };
        strides[axis] = stride as isize * sign;
        offset += if sign < 0 { stride * (shape[axis] - 1) } else { 0 };
        last += stride * (shape[axis] - 1);
        step = step.max(stride * shape[axis]);
    }
    (layout(shape, &strides, offset), last + 1 + rng.usize(..2))
}

fn copy<T: Pod>(device: &Device, rng: &mut Rng, bytes: usize, kinds: &[(usize, usize)]) {
    let shape = random_shape(rng, bytes.div_ceil(size_of::<T>()));
    let ((from, from_len), (to, to_len)) =
        (random_layout(rng, &shape, true), random_layout(rng, &shape, false));
    let (data, old) = (random_data::<T>(rng, from_len), random_data::<T>(rng, to_len));
    let mut expected = old.clone();
    positions(&from).zip(positions(&to)).for_each(|(from, to)| expected[to] = data[from]);
    for &(src, dst) in kinds {
        let (src, mut dst) = (Memory::new(device, src, &data), Memory::new(device, dst, &old));
        let (src, mut view) = (src.view(from.clone()), dst.view_mut(to.clone()));
        let plan = view.plan(&src).unwrap();
        view.copy_from(&src).unwrap_or_else(|error| panic!("{error}: {from:?} to {to:?}; {plan}"));
        assert!(dst.holds(&expected), "{from:?} to {to:?}; {plan}");
    }
}

fn fill<T: Pod>(device: &Device, rng: &mut Rng, bytes: usize, kinds: &[(usize, usize)]) {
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
}

/// Runs a check with each seed, on sizes of `2^bits` bytes and on element types in turn.
macro_rules! sweep {
    ($check:ident, $target:expr, $seeds:expr, $bits:expr, $kinds:expr) => {{
        let device = $target.device();
        let checks = [
            $check::<u8>,
            $check::<u16>,
            $check::<u32>,
            $check::<u64>,
            $check::<[u8; 3]>,
            $check::<[u32; 4]>,
            $check::<[u16; 3]>,
            $check::<[u32; 33]>,
        ];
        for seed in $seeds {
            let rng = &mut Rng::with_seed(seed as u64);
            let bits = rng.u32($bits);
            let bytes = rng.usize(1 << bits..2 << bits);
            checks[seed % checks.len()](&device, rng, bytes, $kinds);
        }
    }};
}

const KINDS: &[(usize, usize)] = &[(0, 0), (0, 1), (0, 2), (1, 0), (2, 0), (1, 2)];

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
    let (device, len) = (target.device(), 1 << 22);
    let plain = Device::builder().dma_only(true).cuda(0).unwrap();
    let flat = layout(&[len], &[1], 0);
    let rows = layout(&[1024, 1024], &[2048, 1], 0);
    let planes = layout(&[4, 256, 1024], &[1 << 20, 2048, 1], 0);
    let transposed = layout(&[1024, 1024], &[1, 1024], 0);
    let small = layout(&[64, 64], &[1, 64], 0);
    for (device, strided, (src, dst), route) in [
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
        assert_eq!(dst.view_mut(to).plan(&src.view(from)).unwrap().route(), route);
    }
}
