//! Exchanging tensors with other libraries through DLPack, with no copy.
//!
//! [`import`] and [`export`] take a versioned or a legacy tensor of the [`dlpark`] crate, which also
//! converts those to and from raw pointers.
//!
//! A `stream` is the number of the Python protocol's `__dlpack__(stream=…)`: 1 for the legacy default
//! stream, 2 for the per-thread one, any greater for a raw stream, and -1 for no ordering. `None` is
//! 0, and means 1. Memory on the CPU has no stream.
//!
//! ```
//! use pitchline::dlpack::{self, dlpark::versioned::Dlpack};
//! use pitchline::{Device, Layout};
//!
//! let device = Device::auto();
//! let (buffer, layout) = (device.upload(&[1u8, 2, 3, 4])?, Layout::new(&[2], &[2], 1)?);
//! // SAFETY: the default stream always exists, and nothing else has the memory.
//! let (buffer, layout) = unsafe {
//!     let tensor: Dlpack = dlpack::export(buffer, "u8".parse()?, &layout, 1)?;
//!     dlpack::import(&device, tensor, 1)?
//! };
//! assert_eq!(buffer.view(layout)?.to_vec()?, [2, 4]);
//! # Ok::<(), pitchline::Error>(())
//! ```
#![allow(unsafe_code)]

mod export;
mod import;

pub use dlpark;
pub use export::export;
pub use import::import;

use crate::engine::{Engine, Line};
use crate::{DType, Error, Result, Stream};
use dlpark::ffi::DLDataType;

fn data_type(dtype: DType) -> DLDataType {
    match dtype {
        DType::Bool => DLDataType::BOOL,
        DType::U8 => DLDataType::U8,
        DType::U16 => DLDataType::U16,
        DType::U32 => DLDataType::U32,
        DType::U64 => DLDataType::U64,
        DType::I8 => DLDataType::I8,
        DType::I16 => DLDataType::I16,
        DType::I32 => DLDataType::I32,
        DType::I64 => DLDataType::I64,
        DType::F8E4M3 => DLDataType::F8E4M3FN,
        DType::F8E5M2 => DLDataType::F8E5M2,
        DType::F16 => DLDataType::F16,
        DType::BF16 => DLDataType::BF16,
        DType::F32 => DLDataType::F32,
        DType::F64 => DLDataType::F64,
        DType::C64 => DLDataType::C64,
        DType::C128 => DLDataType::C128,
    }
}

fn bad(reason: impl ToString) -> Error {
    Error::BadTensor(reason.to_string())
}

/// The stream that a number stands for on a GPU, if any.
///
/// # Safety
/// It outlives the result.
unsafe fn stream(engine: &Engine, number: isize) -> Result<Option<Stream>> {
    match number {
        -1 => Ok(None),
        ..-1 => Err(bad(format!("there is no stream {number}; use -1, 1, 2 or a raw stream"))),
        _ => {
            let raw = std::ptr::with_exposed_provenance_mut(number as usize);
            // SAFETY: the caller's promise.
            Ok(Some(Stream { line: unsafe { Line::adopt(engine, raw, true, None) }? }))
        }
    }
}
