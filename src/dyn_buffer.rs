//! A buffer whose element type is known only at run time.
#![allow(unsafe_code)]

use crate::foreign::check_alignment;
use crate::layout::{array_size, whole_elements};
use crate::{Buffer, DType, Device, Element, Error, Layout, Rejected, Result, View, ViewMut};
use std::fmt;

/// Elements of a [`DType`] in a device's memory. Its views are of bytes, and work in every copy.
///
/// ```
/// # use pitchline::{Device, Layout};
/// let tensor = Device::auto().upload_dyn("uint16".parse()?, &[1, 1, 2, 2, 3, 3])?;
/// assert_eq!(tensor.view(Layout::new(&[2], &[-2], 2)?)?.to_vec()?, [3, 3, 1, 1]);
/// let tensor = tensor.cast::<f32>().unwrap_err().value;
/// assert_eq!(tensor.cast::<u16>()?.to_vec()?, [0x101, 0x202, 0x303]);
/// # Ok::<(), pitchline::Error>(())
/// ```
pub struct DynBuffer {
    /// Whole elements.
    pub(crate) bytes: Buffer<u8>,
    pub(crate) dtype: DType,
}

impl Device {
    /// A buffer of `len` zeros.
    pub fn zeros_dyn(&self, dtype: DType, len: usize) -> Result<DynBuffer> {
        Ok(DynBuffer { bytes: self.zeros(array_size(len, dtype.size())?)?, dtype })
    }

    /// A buffer with the elements that `bytes` holds.
    pub fn upload_dyn(&self, dtype: DType, bytes: &[u8]) -> Result<DynBuffer> {
        whole_elements(bytes.len(), dtype.size())?;
        Ok(DynBuffer { bytes: self.upload(bytes)?, dtype })
    }
}

impl DynBuffer {
    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The typed buffer, with no copy, if `T` is its type.
    #[allow(clippy::result_large_err)] // It is the buffer itself.
    pub fn cast<T: Element>(self) -> std::result::Result<Buffer<T>, Rejected<Self>> {
        if self.dtype != T::DTYPE {
            let error = Error::WrongDType { found: self.dtype, expected: T::DTYPE };
            return Err(Rejected { error, value: self });
        }
        if !self.is_empty()
            && let Err(error) = check_alignment::<T>(self.bytes.as_ptr().addr())
        {
            return Err(Rejected { error, value: self });
        }
        // SAFETY: `T` is the one Rust type of these elements, and they are aligned for it.
        Ok(unsafe { self.bytes.retyped() })
    }

    /// The elements that `layout` selects, with their bytes as one more axis.
    pub fn view(&self, layout: Layout) -> Result<View<'_, u8>> {
        layout.check_bounds::<u8>(self.len())?;
        self.bytes.view(layout.in_bytes(self.dtype.size())?)
    }

    /// The same as a destination.
    pub fn view_mut(&mut self, layout: Layout) -> Result<ViewMut<'_, u8>> {
        layout.check_bounds::<u8>(self.len())?;
        self.bytes.view_mut(layout.in_bytes(self.dtype.size())?)
    }

    /// All bytes, as one axis.
    pub fn as_view(&self) -> View<'_, u8> {
        self.bytes.as_view()
    }

    /// The same as a destination.
    pub fn as_view_mut(&mut self) -> ViewMut<'_, u8> {
        self.bytes.as_view_mut()
    }
}

impl<T: Element> From<Buffer<T>> for DynBuffer {
    fn from(buffer: Buffer<T>) -> Self {
        // SAFETY: bytes need no alignment.
        Self { bytes: unsafe { buffer.retyped() }, dtype: T::DTYPE }
    }
}

impl From<DynBuffer> for Buffer<u8> {
    fn from(buffer: DynBuffer) -> Self {
        buffer.bytes
    }
}

impl fmt::Debug for DynBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.bytes.block().engine().info().id;
        write!(f, "DynBuffer([{}; {}] on {device})", self.dtype, self.len())
    }
}
