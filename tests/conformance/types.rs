//! Element types that are known only at run time.

use crate::common::{counting, layout};
use crate::{Target, assert_error};
use bytemuck::cast_slice;
use pitchline::{DType, DynBuffer, Error, Layout, Rejected};

pub fn casts_are_checked(target: Target) {
    let device = target.device();
    let buffer = DynBuffer::from(device.upload(&[1.5f32, -2.0]).unwrap());
    assert_eq!((buffer.dtype(), buffer.len()), (DType::F32, 2));
    let Rejected { error, value } = buffer.cast::<u32>().unwrap_err();
    assert_eq!(error, Error::WrongDType { found: DType::F32, expected: DType::U32 });
    assert_eq!(value.cast::<f32>().unwrap().to_vec().unwrap(), [1.5, -2.0]);
    assert!(
        device
            .zeros_dyn(DType::I64, 0)
            .unwrap()
            .cast::<i64>()
            .unwrap()
            .as_slice()
            .unwrap()
            .is_empty()
    );
    assert_error!(
        device.upload_dyn(DType::F16, &[0; 3]),
        Error::PartialElement { bytes: 3, element: 2 }
    );
    assert_error!(device.zeros_dyn(DType::C128, usize::MAX / 8), Error::Overflow(_));
    for &dtype in DType::ALL {
        assert_eq!(dtype.to_string().parse(), Ok(dtype));
        assert_eq!(
            device.zeros_dyn(dtype, 3).unwrap().as_view().to_vec(),
            Ok(vec![0; 3 * dtype.size()])
        );
    }
    assert_eq!([" BF16 ", "torch.bfloat16"].map(str::parse), [Ok(DType::BF16), Ok(DType::BF16)]);
    assert_error!("f33".parse::<DType>(), Error::BadDTypeName(_));
    #[cfg(feature = "half")]
    {
        let one = device.upload_dyn(DType::BF16, &0x3F80u16.to_ne_bytes()).unwrap();
        let one = one.cast::<half::f16>().unwrap_err().value.cast::<half::bf16>().unwrap();
        assert_eq!(one.to_vec().unwrap(), [half::bf16::ONE]);
    }
}

pub fn views_are_of_whole_elements(target: Target) {
    let device = target.device();
    let src = device.upload_dyn(DType::U32, cast_slice(&counting(6))).unwrap();
    let mut dst = device.zeros_dyn(DType::U32, 7).unwrap();
    let transposed = src.view(layout(&[3, 2, 1], &[1, 3, isize::MAX], 0)).unwrap();
    assert_eq!(transposed.to_vec().unwrap(), cast_slice::<u32, u8>(&[0, 3, 1, 4, 2, 5]));
    dst.view_mut(layout(&[3, 2, 1], &[-2, -1, 0], 6)).unwrap().copy_from(&transposed).unwrap();
    let all = Layout::dense(&[6]).unwrap();
    dst.view_mut(all.clone()).unwrap().copy_blocks(&src.view(all).unwrap(), &[(4, 0)]).unwrap();
    assert_error!(src.view(layout(&[7], &[1], 0)), Error::OutOfBounds { last: 6, len: 6, .. });
    assert_error!(dst.view_mut(layout(&[2], &[0], 0)), Error::Overlap { .. });
    assert_eq!(dst.cast::<u32>().unwrap().to_vec().unwrap(), [4, 5, 2, 4, 1, 3, 0]);
}
