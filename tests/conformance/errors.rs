//! Bad input gives a typed error, and changes nothing.

use crate::common::{counting, layout};
use crate::{Target, assert_error};
use pitchline::{Error, Layout, View, ViewMut};

pub fn bad_arguments_move_nothing(target: Target) {
    let device = target.device();
    let (mut buffer, other) = (device.upload(&counting(12)).unwrap(), device.zeros(12).unwrap());
    let mut out = [77; 11];

    assert_error!(buffer.write(&out), Error::LengthMismatch { src: 11, dst: 12 });
    assert_error!(buffer.read_into(&mut out), Error::LengthMismatch { src: 12, dst: 11 });
    assert_error!(buffer.copy_from(&other.slice(1..).unwrap()), Error::LengthMismatch { .. });
    let wide = other.view(Layout::dense(&[3, 4]).unwrap()).unwrap();
    let mut tall = buffer.view_mut(Layout::dense(&[4, 3]).unwrap()).unwrap();
    assert_error!(tall.copy_from(&wide), Error::ShapeMismatch { .. });
    assert_error!(tall.write(&[]), Error::LengthMismatch { src: 0, dst: 12 });

    assert_error!(
        buffer.view(layout(&[3, 4], &[4, -1], 0)),
        Error::OutOfBounds { first: -3, last: 8, len: 12 }
    );
    assert_error!(
        buffer.view_mut(layout(&[3, 4], &[4, 1], 1)),
        Error::OutOfBounds { last: 12, .. }
    );
    assert_error!(buffer.view(layout(&[], &[], 12)), Error::OutOfBounds { .. });
    assert_error!(View::new(&out, layout(&[12], &[1], 0)), Error::OutOfBounds { .. });
    assert_error!(ViewMut::new(&mut out, layout(&[2], &[-1], 0)), Error::OutOfBounds { .. });
    assert_error!(buffer.slice(3..13), Error::BadRange { start: 3, end: 13, len: 12 });
    assert_error!(buffer.slice_mut(..=usize::MAX), Error::BadRange { .. });

    assert_error!(buffer.view_mut(layout(&[2, 4], &[0, 1], 0)), Error::Overlap { .. });
    assert_error!(buffer.view_mut(layout(&[2, 4], &[3, 1], 0)), Error::Overlap { .. });
    assert_error!(ViewMut::new(&mut out, layout(&[3, 3], &[2, -2], 4)), Error::Overlap { .. });

    assert_eq!((buffer.to_vec().unwrap(), out), (counting(12), [77; 11]));
}

pub fn zero_sized_elements(target: Target) {
    let device = target.device();
    assert_error!(device.upload(&[(); 3]), Error::ZeroSizedElement("()"));
    assert_error!(device.zeros::<[u8; 0]>(usize::MAX), Error::ZeroSizedElement(_));
    assert_error!(device.pinned::<()>(0), Error::ZeroSizedElement(_));
    assert_error!(device.pitched::<()>(&[2, 2]), Error::ZeroSizedElement(_));
    assert_error!(View::from_slice(&[(); usize::MAX]), Error::ZeroSizedElement(_));
    assert_error!(ViewMut::from_slice(&mut [(); 2]), Error::ZeroSizedElement(_));
}

pub fn absurd_sizes(target: Target) {
    let device = target.device();
    for len in [1 << 58, isize::MAX as usize] {
        assert_error!(device.zeros::<u8>(len), Error::OutOfMemory { requested, .. } if requested == len);
        assert_error!(device.pinned::<u8>(len), Error::OutOfMemory { .. });
    }
    assert_error!(device.zeros::<u64>(1 << 61), Error::Overflow(_));
    assert_error!(device.pinned::<u8>(usize::MAX), Error::Overflow(_));
    assert_error!(device.pitched::<u8>(&[1 << 60, 1]), Error::Overflow(_));
    assert_error!(device.pitched::<u8>(&[1, isize::MAX as usize]), Error::Overflow(_));
    assert_error!(device.pitched::<u8>(&[]), Error::NoSuchAxis { .. });

    let one = device.upload(&[5u64]).unwrap();
    assert_error!(one.view(layout(&[1 << 61], &[0], 0)), Error::Overflow(_));
    let vast = one.view(layout(&[1 << 55], &[0], 0)).unwrap();
    assert_error!(vast.read(), Error::OutOfMemory { .. });
    assert_error!(vast.to_vec(), Error::HostAllocation { .. });
    assert_eq!(one.to_vec().unwrap(), [5]);
}
