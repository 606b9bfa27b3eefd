//! Random layouts and data, in each kind of memory.

use crate::Target;
use crate::common::layout;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fastrand::Rng;
use pitchline::{Buffer, Device, Layout, Pinned, Registered, Sink, Source, Stream, View, ViewMut};
use std::cell::OnceCell;

/// Pairs of kinds of [`Memory`]: the source's, and the destination's.
pub const KINDS: &[(usize, usize)] = &[(0, 0), (0, 1), (0, 2), (1, 0), (2, 0), (1, 2)];

/// The kinds after device, pinned and pageable memory.
pub const MAPPED: usize = 3;
pub const REGISTERED: usize = 4;
pub const MANAGED: usize = 5;
pub const ON_THE_CPU: usize = 6;
pub const ON_THE_PEER: usize = 7;

/// The device under test, which it derefs to, and its peer once that is needed.
pub struct Devices(pub Device, Target, OnceCell<Device>);

impl Devices {
    pub fn new(target: Target) -> Self {
        Self(target.device(), target, OnceCell::new())
    }
}

impl std::ops::Deref for Devices {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.0
    }
}

pub enum Memory<T: Pod> {
    Device(Buffer<T>),
    Pinned(Pinned<T>),
    Pageable(Vec<T>),
    Registered(Registered<T>),
}

impl<T: Pod> Memory<T> {
    pub fn new(device: &Devices, kind: usize, data: &[T]) -> Self {
        let holding = |mut buffer: Buffer<T>| {
            buffer.as_mut_slice().unwrap().copy_from_slice(data);
            Self::Device(buffer)
        };
        match kind {
            0 => Self::Device(device.upload(data).unwrap()),
            1 => {
                let mut pinned = device.pinned(data.len()).unwrap();
                pinned.copy_from_slice(data);
                Self::Pinned(pinned)
            }
            MAPPED => holding(device.mapped(data.len()).unwrap()),
            REGISTERED => Self::Registered(device.register(data.to_vec()).unwrap()),
            MANAGED => holding(crate::managed::allocate(device, data.len()).into()),
            ON_THE_CPU => Self::Device(Device::cpu().upload(data).unwrap()),
            ON_THE_PEER => {
                Self::Device(device.2.get_or_init(|| device.1.peer()).upload(data).unwrap())
            }
            _ => Self::Pageable(data.to_vec()),
        }
    }

    pub fn view(&self, layout: Layout) -> View<'_, T> {
        let view = match self {
            Self::Device(buffer) => buffer.view(layout),
            Self::Pinned(data) => View::new(data, layout),
            Self::Pageable(data) => View::new(data, layout),
            Self::Registered(data) => View::new(data, layout),
        };
        view.unwrap()
    }

    pub fn view_mut(&mut self, layout: Layout) -> ViewMut<'_, T> {
        let view = match self {
            Self::Device(buffer) => buffer.view_mut(layout),
            Self::Pinned(data) => ViewMut::new(data, layout),
            Self::Pageable(data) => ViewMut::new(data, layout),
            Self::Registered(data) => ViewMut::new(data, layout),
        };
        view.unwrap()
    }

    pub fn holds(&self, expected: &[T]) -> bool {
        let all = self.view(layout(&[expected.len()], &[1], 0)).to_vec().unwrap();
        cast_slice::<T, u8>(&all) == cast_slice::<T, u8>(expected)
    }
}

impl<T: Pod + Send> Memory<T> {
    /// Copies on a stream, all or by blocks, and returns the destination. No stream copies within
    /// the host.
    pub fn stream_to(
        self,
        stream: &Stream,
        from: &Layout,
        mut dst: Self,
        to: &Layout,
        pairs: Pairs,
    ) -> Option<Self> {
        fn down<T: Pod, S: Sink<T>>(stream: &Stream, src: &View<T>, sink: S, pairs: Pairs) -> S {
            let pending = match pairs {
                Some(pairs) => stream.read_blocks(src, sink, pairs),
                None => stream.read_into(src, sink),
            };
            pending.unwrap().wait().unwrap()
        }
        fn up<T: Pod>(stream: &Stream, mut dst: ViewMut<T>, source: impl Source<T>, pairs: Pairs) {
            match pairs {
                Some(pairs) => drop(stream.write_blocks(&mut dst, source, pairs).unwrap()),
                None => drop(stream.write(&mut dst, source).unwrap()),
            }
        }
        let (from, to) = (from.clone(), to.clone());
        match (self, dst) {
            (src @ Self::Device(_), Self::Pinned(sink)) => {
                dst = Self::Pinned(down(stream, &src.view(from), (sink, to), pairs).0);
            }
            (src @ Self::Device(_), Self::Pageable(sink)) => {
                dst = Self::Pageable(down(stream, &src.view(from), (sink, to), pairs).0);
            }
            (src @ Self::Device(_), Self::Registered(sink)) => {
                dst = Self::Registered(down(stream, &src.view(from), (sink, to), pairs).0);
            }
            (src, mut buffer @ Self::Device(_)) => {
                let mut view = buffer.view_mut(to);
                match (src, pairs) {
                    (Self::Pinned(data), _) => up(stream, view, (data, from), pairs),
                    (Self::Pageable(data), _) => up(stream, view, (data, from), pairs),
                    (Self::Registered(data), _) => up(stream, view, (data, from), pairs),
                    (src, None) => drop(stream.copy(&mut view, &src.view(from)).unwrap()),
                    (src, Some(pairs)) => {
                        drop(stream.copy_blocks(&mut view, &src.view(from), pairs).unwrap())
                    }
                }
                dst = buffer;
            }
            _ => return None,
        }
        Some(dst)
    }
}

type Pairs<'a> = Option<&'a [(usize, usize)]>;

pub fn random_data<T: Pod>(rng: &mut Rng, len: usize) -> Vec<T> {
    let mut data = vec![T::zeroed(); len];
    rng.fill(cast_slice_mut(&mut data));
    data
}

/// Up to six axes, with close to `len` elements.
pub fn random_shape(rng: &mut Rng, mut len: usize) -> Vec<usize> {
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
pub fn random_layout(rng: &mut Rng, shape: &[usize], source: bool) -> (Layout, usize) {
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

/// Runs a check with each seed, on sizes of `2^bits` bytes and on element types in turn.
macro_rules! sweep {
    ($check:ident, $target:expr, $seeds:expr, $bits:expr, $kinds:expr) => {{
        let device = $crate::random::Devices::new($target);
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

pub(crate) use sweep;
