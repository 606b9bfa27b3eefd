//! Sizes and strides that overflow 32 bits.

use crate::Target;
use crate::common::layout;
use pitchline::View;

pub fn beyond_32_bits(target: Target) {
    const ROW: usize = 1 << 13;
    const ROWS: usize = (1 << 16) + 3;
    let device = target.device();
    let pattern: Vec<u64> = (0..(ROWS + ROW) as u64).collect();
    let windows = device.upload(&pattern).unwrap();
    // Row `i` holds `i, i + 1, …`, so no two are alike.
    let windows = windows.view(layout(&[ROWS, ROW], &[1, 1], 0)).unwrap();
    let is_window = |(i, row): (usize, &[u64])| row == &pattern[i..i + ROW];

    let mut big = device.zeros::<u64>(ROWS * ROW).unwrap();
    big.copy_from(&windows).unwrap();
    let mut host = big.read().unwrap();
    assert!(host.chunks(ROW).enumerate().all(is_window));

    let upside_down = layout(&[ROWS, ROW], &[-(ROW as isize), 1], (ROWS - 1) * ROW);
    big.view_mut(upside_down).unwrap().write(&host).unwrap();
    big.read_into(&mut host).unwrap();
    assert!(host.chunks(ROW).rev().enumerate().all(is_window));

    // 4 GiB between rows is above any pitch.
    let far = layout(&[2, 2], &[1 << 29, 1], 0);
    assert_eq!(*big.view(far.clone()).unwrap().read().unwrap(), [65538, 65539, 2, 3]);
    big.view_mut(far).unwrap().write(&[5, 6, 7, 8]).unwrap();
    assert_eq!(big.slice(1 << 29..(1 << 29) + 3).unwrap().to_vec().unwrap(), [7, 8, 4]);
}

pub fn ten_gib_through_the_ring(target: Target) {
    const ROW: usize = 1 << 20;
    const ROWS: usize = 1280;
    let device = target.device();
    let pattern: Vec<u64> = (0..(ROWS + ROW) as u64).collect();
    let windows = View::new(&pattern, layout(&[ROWS, ROW], &[1, 1], 0)).unwrap();
    let big = windows.to_buffer(&device).unwrap();
    let mut row = vec![0; ROW];
    for i in 0..ROWS {
        big.slice(i * ROW..(i + 1) * ROW).unwrap().read_into(&mut row).unwrap();
        assert!(row == pattern[i..i + ROW], "row {i}");
    }
    assert!(device.stats().pinned.cached <= 64 << 20 && device.stats().pageable.cached == 0);
}
