//! Many pieces in one transfer.

use crate::common::{counting, layout, positions};
use crate::random::{Devices, KINDS, Memory, random_data, random_layout, random_shape, sweep};
use crate::{Target, assert_error};
use bytemuck::{Pod, cast_slice};
use fastrand::Rng;
use pitchline::{Error, Layout, Rejected, View, ViewMut};
use std::ops::ControlFlow;
use std::sync::Arc;

pub fn blocks<T: Pod + Send>(
    device: &Devices,
    rng: &mut Rng,
    bytes: usize,
    kinds: &[(usize, usize)],
) {
    let (len, most) = (bytes.div_ceil(size_of::<T>()), [4, 40, 3000][rng.usize(..3)]);
    let count = rng.usize(1..=most.min(len));
    let block = random_shape(rng, len / count);
    let mut arena = |source| {
        let shape = [&[count + rng.usize(..3)], &block[..]].concat();
        random_layout(rng, &shape, source)
    };
    let ((from, from_len), (to, to_len)) = (arena(true), arena(false));
    // Runs of neighbours, which may merge, in a random order.
    let pairs: Vec<_> =
        (0..count).map(|i| (if rng.u8(..8) == 0 { rng.usize(..count) } else { i }, i)).collect();
    let mut runs: Vec<_> = pairs.chunks(rng.usize(1..5)).collect();
    rng.shuffle(&mut runs);
    let pairs = runs[..runs.len() - runs.len() / 4].concat();

    let (data, old) = (random_data::<T>(rng, from_len), random_data::<T>(rng, to_len));
    let mut expected = old.clone();
    for &(i, j) in &pairs {
        let (from, to) = (from.select(0, i).unwrap(), to.select(0, j).unwrap());
        positions(&from).zip(positions(&to)).for_each(|(from, to)| expected[to] = data[from]);
    }
    for &(src, dst) in kinds {
        let case = format!("{count} blocks, {src} to {dst}, {from:?} to {to:?}");
        let (src, [mut dst, other]) =
            (Memory::new(device, src, &data), [dst; 2].map(|it| Memory::new(device, it, &old)));
        dst.view_mut(to.clone()).copy_blocks(&src.view(from.clone()), &pairs).unwrap();
        assert!(dst.holds(&expected), "{case}");
        let stream = device.stream_builder().dma_only(rng.u8(..4) == 0).build().unwrap();
        if let Some(dst) = src.stream_to(&stream, &from, other, &to, Some(&pairs)) {
            assert!(dst.holds(&expected), "on a stream, {case}");
        }
    }
}

/// Pieces of unequal size and layout, from every kind of memory.
fn many<T: Pod + Send + Sync>(device: &Devices, rng: &mut Rng, bytes: usize, kinds: &[usize]) {
    let pieces = (0..rng.usize(..40)).map(|_| {
        let len = rng.usize(1..=(bytes >> rng.clone().u32(..10)).div_ceil(size_of::<T>()).max(1));
        let shape = if rng.bool() { vec![len] } else { random_shape(rng, len) };
        let (layout, len) = random_layout(rng, &shape, true);
        let layout = if rng.u8(..16) == 0 { layout.slice(0, ..0).unwrap() } else { layout };
        (random_data::<T>(rng, len), layout, kinds[rng.usize(..kinds.len())])
    });
    let pieces: Vec<_> = pieces.collect();
    let gather =
        |(data, layout, _): &(Vec<T>, _, _)| positions(layout).map(|at| data[at]).collect();
    let expected: Vec<Vec<T>> = pieces.iter().map(gather).collect();
    let check = |got: Vec<Vec<T>>| {
        assert_eq!(got.len(), expected.len());
        for ((got, expected), (_, layout, kind)) in got.iter().zip(&expected).zip(&pieces) {
            assert!(
                cast_slice::<T, u8>(got) == cast_slice::<T, u8>(expected),
                "{kind}: {layout:?}"
            );
        }
    };
    let memory: Vec<_> =
        pieces.iter().map(|(data, _, kind)| Memory::new(device, *kind, data)).collect();
    let views: Vec<_> =
        memory.iter().zip(&pieces).map(|(it, piece)| it.view(piece.1.clone())).collect();
    check(device.read_many(&views).unwrap().iter().map(|it| it.to_vec()).collect());
    check(device.upload_many(&views).unwrap().iter().map(|it| it.to_vec().unwrap()).collect());

    let stream = device.stream().unwrap();
    if kinds == [0] {
        let read = stream.read_many(&views).unwrap().wait().unwrap();
        return check(read.iter().map(|it| it.to_vec()).collect());
    }
    let sources = memory.into_iter().zip(&pieces).map(|(memory, (data, layout, _))| {
        let source: Arc<dyn AsRef<[T]> + Send + Sync> = match memory {
            Memory::Pinned(pinned) => Arc::new(pinned),
            _ => Arc::new(data.clone()),
        };
        (source, layout.clone())
    });
    let (buffers, _) = stream.upload_many::<T, _>(sources.collect()).unwrap().wait().unwrap();
    check(buffers.iter().map(|it| it.to_vec().unwrap()).collect());
}

pub fn random_blocks(target: Target) {
    sweep!(blocks, target, 4000..4200, 0..19, KINDS);
    sweep!(blocks, target, 4200..4212, 21..24, KINDS);
}

pub fn random_pieces(target: Target) {
    sweep!(many, target, 5000..5040, 4..18, &[0]);
    sweep!(many, target, 5100..5140, 4..18, &[0, 1, 2]);
    sweep!(many, target, 5200..5204, 21..23, &[0, 1, 2]);
}

/// Many tables, or without kernels, more calls than a stream issues at once.
pub fn a_great_many_pieces(target: Target) {
    const COUNT: usize = 300_000;
    let device = target.device();
    let (buffer, stream) = (device.upload(&counting(COUNT)).unwrap(), device.stream().unwrap());
    let pairs: Vec<_> = (0..COUNT).map(|i| (COUNT - 1 - i, i)).collect();
    let pending = stream.read_blocks(&buffer.as_view(), device.pinned(COUNT).unwrap(), &pairs);
    let reversed = pending.unwrap().wait().unwrap();
    assert!(reversed.iter().rev().eq(&counting(COUNT)));
    let mut again = device.zeros(COUNT).unwrap();
    again.as_view_mut().copy_blocks(&View::from_slice(&reversed).unwrap(), &pairs).unwrap();
    assert!(again.to_vec().unwrap() == counting(COUNT));
}

pub fn bad_batches_move_nothing(target: Target) {
    let device = target.device();
    let (buffer, stream) = (device.upload(&counting(8)).unwrap(), device.stream().unwrap());
    let (src, mut out) = (buffer.view(Layout::dense(&[4, 2]).unwrap()).unwrap(), [9; 7]);
    let mut dst = ViewMut::from_slice(&mut out).unwrap();
    let no_such = |side, index, len| Error::NoSuchBlock { side, index, len };
    for (pairs, error) in [
        ([(0, 0), (4, 1)], no_such("source", 4, 4)),
        ([(0, 0), (1, 3)], no_such("destination", 3, 3)),
        ([(0, 0), (usize::MAX, 1)], no_such("source", usize::MAX, 4)),
        ([(0, 2), (1, 2)], Error::DuplicateBlock { index: 2 }),
    ] {
        assert_eq!(dst.copy_blocks(&src, &pairs).unwrap_err(), error);
        let Rejected { error: refusal, value } =
            stream.read_blocks(&src, vec![9; 7], &pairs).unwrap_err();
        assert_eq!((refusal, value), (error, vec![9; 7]));
    }
    assert_error!(
        dst.copy_blocks(&buffer.view(layout(&[], &[], 0)).unwrap(), &[]),
        Error::NoSuchAxis { .. }
    );
    let watcher = |_| ControlFlow::Continue(());
    let watched = src.clone().with_progress(&watcher);
    assert_error!(dst.copy_blocks(&watched, &[(0, 0)]), Error::ProgressUnsupported);
    assert_error!(device.read_many(&[watched]), Error::ProgressUnsupported);
    dst.copy_blocks(&src, &[]).unwrap();
    let mut triples = ViewMut::new(&mut out, Layout::dense(&[2, 3]).unwrap()).unwrap();
    assert_error!(triples.copy_blocks(&src, &[(0, 0)]), Error::LengthMismatch { src: 2, dst: 3 });
    assert_eq!(out, [9; 7]);

    let mut arena = device.zeros::<u32>(9000).unwrap();
    let far_apart = arena.as_view_mut().copy_blocks(&buffer.as_view(), &[(1, 8999), (2, 8999)]);
    assert_error!(far_apart, Error::DuplicateBlock { index: 8999 });

    let huge = buffer.view(layout(&[1 << 60], &[0], 0)).unwrap();
    assert_error!(device.read_many(&vec![huge; 5]), Error::Overflow(_));
    assert!(device.read_many::<u32>(&[]).unwrap().is_empty());
}
