//! Building layouts, with no device.

mod common;

use common::{layout, positions};
use pitchline::{Error, Layout, ViewMut};
use std::collections::HashSet;

#[test]
fn derived_layouts() {
    let base = Layout::dense(&[2, 3, 4]).unwrap();
    for (derived, expected) in [
        (Ok(base.clone()), layout(&[2, 3, 4], &[12, 4, 1], 0)),
        (base.permute(&[2, 0, 1]), layout(&[4, 2, 3], &[1, 12, 4], 0)),
        (base.slice(1, 1..), layout(&[2, 2, 4], &[12, 4, 1], 4)),
        (base.slice(1, 3..), layout(&[2, 0, 4], &[12, 4, 1], 0)),
        (base.step_by(2, 3), layout(&[2, 3, 2], &[12, 4, 3], 0)),
        (base.step_by(0, usize::MAX), layout(&[1, 3, 4], &[12, 4, 1], 0)),
        (base.select(1, 2), layout(&[2, 4], &[12, 1], 8)),
        (base.flip(1), layout(&[2, 3, 4], &[12, -4, 1], 8)),
        (base.flip(1).unwrap().flip(1), base.clone()),
        (layout(&[3, 1], &[2, 9], 5).broadcast(&[2, 3, 4]), layout(&[2, 3, 4], &[0, 2, 0], 5)),
        (Layout::pitched(&[2, 3, 4], 16), layout(&[2, 3, 4], &[16, 4, 1], 0)),
        (Layout::pitched_bytes::<f32>(&[2, 3], 64), layout(&[2, 3], &[16, 1], 0)),
    ] {
        assert_eq!(derived.unwrap(), expected);
    }
}

#[test]
fn bad_layouts() {
    assert_error!(Layout::new(&[1 << 32, 1 << 32], &[0, 0], 0), Error::Overflow(_));
    assert_error!(Layout::dense(&[1 << 32, 1 << 32]), Error::Overflow(_));
    assert_error!(Layout::new(&[1], &[1], usize::MAX - 1), Error::Overflow(_));
    assert_error!(Layout::new(&[3], &[isize::MIN], 0), Error::Overflow(_));
    assert_error!(Layout::new(&[2], &[1], isize::MAX as usize), Error::Overflow(_));
    assert_error!(Layout::new(&[2, 2], &[1], 0), Error::RankMismatch { shape: 2, strides: 1 });
    assert_error!(Layout::dense(&[1; 33]), Error::RankTooHigh { rank: 33 });
    assert_error!(Layout::pitched(&[2, 3, 4], 11), Error::PitchTooSmall { pitch: 11, row: 12 });
    assert_error!(Layout::pitched_bytes::<f32>(&[2, 3], 14), Error::PitchNotWhole { .. });

    let base = Layout::dense(&[2, 3]).unwrap();
    assert_error!(base.permute(&[0, 0]), Error::BadPermutation { .. });
    assert_error!(base.permute(&[1, 0, 2]), Error::BadPermutation { .. });
    assert_error!(base.slice(1, 2..4), Error::BadRange { .. });
    assert_error!(base.select(0, 2), Error::BadRange { .. });
    assert_error!(base.flip(2), Error::NoSuchAxis { axis: 2, rank: 2 });
    assert_error!(base.step_by(0, 0), Error::ZeroStep);
    assert_error!(base.broadcast(&[4, 3]), Error::ShapeMismatch { .. });
    assert_error!(base.broadcast(&[3]), Error::ShapeMismatch { .. });
}

#[test]
fn a_destination_is_refused_exactly_when_it_overlaps() {
    let (mut rng, mut data, mut verdicts) = (fastrand::Rng::with_seed(1), [0u8; 2000], [0; 2]);
    for _ in 0..20_000 {
        let rank = rng.usize(..5);
        let shape: Vec<_> = (0..rank).map(|_| rng.usize(1..6)).collect();
        let strides: Vec<_> = (0..rank).map(|_| rng.isize(-40..40)).collect();
        let layout = layout(&shape, &strides, 1000);
        let distinct = positions(&layout).collect::<HashSet<_>>().len() == layout.len();
        assert_eq!(ViewMut::new(&mut data, layout.clone()).is_ok(), distinct, "{layout:?}");
        verdicts[usize::from(distinct)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 1000));
}
