//! Pinned memory that the host does not cache.

use crate::memory::Kind;
use crate::{Device, Layout, Pinned, Pod, Result, View, ViewMut};
use std::fmt;

/// Pinned elements for the host to write and the GPU to read. On some machines they cross the link
/// faster. The host would read them very slowly, so this lends no slice.
///
/// It is a [`Source`](crate::Source) for streams.
///
/// ```
/// # let device = pitchline::Device::auto();
/// let mut staging = device.write_combined::<u8>(3)?;
/// staging.write(&[1, 2, 3])?;
/// assert_eq!(staging.as_view().to_buffer(&device)?.to_vec()?, [1, 2, 3]);
/// # Ok::<(), pitchline::Error>(())
/// ```
///
/// ```compile_fail
/// # let staging = pitchline::Device::auto().write_combined::<u8>(3).unwrap();
/// let first = staging[0];
/// ```
pub struct WriteCombined<T>(pub(crate) Pinned<T>);

impl Device {
    /// `len` zeros in write-combined memory; in plain memory on the CPU device.
    pub fn write_combined<T: Pod>(&self, len: usize) -> Result<WriteCombined<T>> {
        Pinned::zeroed(self.engine(), Kind::WriteCombined, len, align_of::<T>()).map(WriteCombined)
    }
}

impl<T: Pod> WriteCombined<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// See [`ViewMut::write`].
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        ViewMut::from_slice(&mut self.0)?.write(data)
    }

    /// The elements that `layout` selects, as a destination.
    pub fn view_mut(&mut self, layout: Layout) -> Result<ViewMut<'_, T>> {
        ViewMut::new(&mut self.0, layout)
    }

    /// All elements, as the source of a copy to the GPU.
    pub fn as_view(&self) -> View<'_, T> {
        View::whole(&self.0)
    }
}

impl<T: Pod> fmt::Debug for WriteCombined<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WriteCombined([{}; {}])", std::any::type_name::<T>(), self.0.len())
    }
}
