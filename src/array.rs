//! Views of ndarray's arrays, and arrays as results.
#![allow(unsafe_code)]

use crate::region::Region;
use crate::{Error, Layout, Pod, Result, View, ViewMut};
use ndarray::{ArrayD, ArrayView, ArrayViewMut, Dimension};

impl<'a, T: Pod, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        let region =
            Region::around(array.as_ptr(), Layout::new(array.shape(), array.strides(), 0)?)?;
        // SAFETY: these are the array's elements, which are borrowed for `'a`.
        Ok(unsafe { Self::from_region(region) })
    }
}

impl<'a, T: Pod, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let layout = Layout::new(array.shape(), array.strides(), 0)?;
        let region = Region::around(array.as_mut_ptr(), layout)?;
        // SAFETY: these are the array's elements, each once, and they are ours for `'a`.
        Ok(unsafe { Self::from_region(region) })
    }
}

impl<T: Pod> View<'_, T> {
    /// Reads into a new array of this shape.
    ///
    /// ```
    /// # use pitchline::{Device, Layout, View};
    /// let matrix = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let buffer = View::try_from(matrix.t())?.to_buffer(&Device::auto())?;
    /// assert_eq!(buffer.view(Layout::dense(&[3, 2])?)?.to_array()?, matrix.t().into_dyn());
    /// # Ok::<(), pitchline::Error>(())
    /// ```
    pub fn to_array(&self) -> Result<ArrayD<T>> {
        let shape = self.layout().shape();
        ArrayD::from_shape_vec(shape, self.to_vec()?)
            .map_err(|_| Error::Overflow(format!("shape {shape:?}")))
    }
}
