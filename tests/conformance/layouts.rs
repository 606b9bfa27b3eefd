//! Layouts with known results.

use crate::Target;
use crate::common::{counting, fake, layout, positions};
use pitchline::{Device, Layout, View};

/// Reads a view of 0, 1, 2, … in every way there is.
fn assert_reads(device: &Device, len: usize, layout: Layout, expected: &[u32]) {
    let data = counting(len);
    let buffer = device.upload(&data).unwrap();
    for view in [buffer.view(layout.clone()).unwrap(), View::new(&data, layout).unwrap()] {
        let mut out = vec![u32::MAX; expected.len()];
        view.read_into(&mut out).unwrap();
        let mut dense = device.zeros(expected.len()).unwrap();
        dense.copy_from(&view).unwrap();
        let results =
            [out, view.read().unwrap().to_vec(), view.to_vec().unwrap(), dense.to_vec().unwrap()];
        assert!(results.iter().all(|result| result == expected), "{view:?}");
    }
}

fn assert_naive(device: &Device, len: usize, layout: Layout) {
    let expected: Vec<_> = positions(&layout).map(|position| position as u32).collect();
    assert_reads(device, len, layout, &expected);
}

pub fn known_views(target: Target) {
    let device = &target.device();
    assert_reads(device, 6, layout(&[3, 2], &[1, 3], 0), &[0, 3, 1, 4, 2, 5]);
    assert_reads(device, 4, layout(&[2, 4], &[0, 1], 0), &[0, 1, 2, 3, 0, 1, 2, 3]);
    assert_reads(device, 12, layout(&[3, 4], &[4, -1], 3), &[3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8]);
    assert_reads(
        device,
        27,
        layout(&[2, 2, 3], &[20, 4, 1], 0),
        &[0, 1, 2, 4, 5, 6, 20, 21, 22, 24, 25, 26],
    );
    assert_reads(device, 5, layout(&[3, 3], &[1, 1], 0), &[0, 1, 2, 1, 2, 3, 2, 3, 4]);
    assert_reads(device, 8, layout(&[], &[], 7), &[7]);
    // Lines that are cut into strips, with a rest of one step, of some, and of a whole strip.
    for len in [169, 200, 210] {
        assert_naive(device, 160_000, layout(&[20, len, 3, 4], &[6, 126, 1, 40_000], 0));
    }
}

pub fn gaps_are_not_written(target: Target) {
    let mut buffer = target.device().zeros::<u32>(12).unwrap();
    buffer.view_mut(layout(&[3], &[4], 1)).unwrap().write(&[7, 8, 9]).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0, 7, 0, 0, 0, 8, 0, 0, 0, 9, 0, 0]);
    // Interleaved axes, which do not nest and do not overlap.
    buffer.view_mut(layout(&[3, 2], &[2, 3], 0)).unwrap().write(&[1, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [1, 7, 3, 2, 5, 4, 0, 6, 0, 9, 0, 0]);
}

pub fn empty_views(target: Target) {
    let device = &target.device();
    let calls = || matches!(target, Target::Fake(_)).then(|| fake::ledger().calls);
    let before = calls();
    let wild = layout(&[2, 1, 0], &[isize::MAX, isize::MIN, -7], 99);
    assert_reads(device, 0, layout(&[0], &[1], 0), &[]);
    assert_reads(device, 0, wild.clone(), &[]);
    let mut empty = device.zeros::<u64>(0).unwrap().try_clone().unwrap();
    empty.view_mut(wild).unwrap().fill(3).unwrap();
    assert!(empty.is_empty() && device.pinned::<u64>(0).unwrap().is_empty());
    assert_eq!(empty.read_plan().unwrap().stages(), "nothing");
    assert_eq!(calls(), before);
}

pub fn size_one_axes_mean_nothing(target: Target) {
    let (device, len) = (&target.device(), 768 * 768);
    let buffer = device.upload(&counting(len)).unwrap();
    for strides in [[1, 1, 768, 1], [isize::MAX, isize::MIN, 768, 1]] {
        let layout = layout(&[1, 1, 768, 768], &strides, 0);
        let plan = buffer.view(layout.clone()).unwrap().read_plan().unwrap();
        assert_eq!(plan.to_string(), buffer.read_plan().unwrap().to_string());
        assert_reads(device, len, layout, &counting(len));
    }
}

pub fn rank_32(target: Target) {
    let shape: Vec<usize> = (0..32).map(|axis| 1 + axis % 2).collect();
    let reversed: Vec<usize> = (0..32).rev().collect();
    let layout = Layout::dense(&shape).unwrap().permute(&reversed).unwrap();
    assert_naive(&target.device(), 1 << 16, layout.flip(4).unwrap());
}

/// A last row or plane that is shorter than its pitch must not count as out of bounds.
pub fn views_that_end_with_their_allocation(target: Target) {
    let (device, len) = (&target.device(), 1 << 20);
    assert_naive(device, len, layout(&[1024, 100], &[1024, 1], 924));
    assert_naive(device, len, layout(&[16, 10, 100], &[65536, 1024, 1], 54 * 1024 + 924));
}

pub fn ranges_clones_and_fills(target: Target) {
    let mut buffer = target.device().upload(&counting(8)).unwrap();
    let clone = buffer.try_clone().unwrap();
    buffer.slice_mut(..2).unwrap().fill(0x0102_0304).unwrap();
    buffer.slice_mut(3..=4).unwrap().zero().unwrap();
    buffer.slice_mut(6..).unwrap().copy_from(&clone.slice(1..3).unwrap()).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0x0102_0304, 0x0102_0304, 2, 0, 0, 5, 1, 2]);
    assert_eq!(*clone.read().unwrap(), counting(8));
    buffer.fill(u32::MAX).unwrap();
    assert_eq!(buffer.slice(5..).unwrap().to_vec().unwrap(), [u32::MAX; 3]);
}

pub fn pitched_allocation(target: Target) {
    let device = target.device();
    let (mut frame, rows) = device.pitched::<u32>(&[5, 70, 3]).unwrap();
    assert_eq!(rows, layout(&[5, 70, 3], &[256, 3, 1], 0));
    frame.view_mut(rows.clone()).unwrap().fill(9).unwrap();
    let expected: Vec<_> = (0..5 * 256).map(|i| if i % 256 < 210 { 9 } else { 0 }).collect();
    assert_eq!(frame.to_vec().unwrap(), expected);
    assert_eq!(device.pitched::<[u8; 3]>(&[2, 100]).unwrap().1.strides(), [512, 1]);
    assert_eq!(device.pitched::<[u8; 1024]>(&[2, 3]).unwrap().1.strides(), [3, 1]);
}
