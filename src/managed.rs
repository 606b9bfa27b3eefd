//! Memory that the host and the GPU both address.
#![allow(unsafe_code)]

use crate::engine::Block;
use crate::layout::{byte_size, resolve_range};
use crate::{Advice, Advised, Buffer, Device, Pod, Result};
use std::fmt;
use std::ops::{Deref, DerefMut, Range, RangeBounds};

/// Elements that the driver moves to whoever touches them. It derefs to a [`Buffer`], so it is an
/// operand of every copy.
///
/// On a GPU without [`CONCURRENT_ACCESS`](crate::Capabilities::CONCURRENT_ACCESS), where the host's
/// touch could fault, it is mapped pinned memory instead. On the CPU it is plain memory.
///
/// ```
/// # use pitchline::{Advice, Device};
/// let device = Device::auto();
/// let mut table = device.managed::<f32>(1000)?;
/// table.host_mut()?[7] = 1.5;
/// let applied = table.advise(.., Advice::ReadMostly)?;
/// assert_eq!(table.advised(..)?.read_mostly, applied);
/// device.stream()?.prefetch(&table, .., device.info().id)?;
/// assert_eq!(table.slice(7..8)?.to_vec()?, [1.5]);
/// # Ok::<(), pitchline::Error>(())
/// ```
pub struct Managed<T>(Buffer<T>);

impl Device {
    /// `len` zeros in managed memory, in steps of 64 KiB. A discrete GPU refuses more than is free.
    pub fn managed<T: Pod>(&self, len: usize) -> Result<Managed<T>> {
        let block = self.engine().allocate_managed(byte_size::<T>(len)?, align_of::<T>())?;
        // SAFETY: the block was made for this.
        unsafe { Buffer::zeroed(block, len) }.map(Managed)
    }
}

impl<T: Pod> Managed<T> {
    /// Waits for streams that write it, then lends the elements.
    pub fn host(&self) -> Result<&[T]> {
        self.0.as_slice()
    }

    /// Waits for all streams that use it, then lends the elements.
    pub fn host_mut(&mut self) -> Result<&mut [T]> {
        self.0.as_mut_slice()
    }

    /// Gives advice on a range of elements, which the driver rounds outwards to whole pages.
    ///
    /// Returns whether it was applied. It is not to an empty range, or if this device or the one it
    /// names lacks [`ADVICE`](crate::Capabilities::ADVICE).
    pub fn advise(&self, range: impl RangeBounds<usize>, advice: Advice) -> Result<bool> {
        self.bytes(range).and_then(|(block, range)| block.advise(range, advice, true))
    }

    /// Takes advice back, in the same way.
    pub fn unadvise(&self, range: impl RangeBounds<usize>, advice: Advice) -> Result<bool> {
        self.bytes(range).and_then(|(block, range)| block.advise(range, advice, false))
    }

    /// Asks the driver what holds for a range of elements.
    pub fn advised(&self, range: impl RangeBounds<usize>) -> Result<Advised> {
        self.bytes(range).and_then(|(block, range)| block.advised(range))
    }

    pub(crate) fn bytes(&self, range: impl RangeBounds<usize>) -> Result<(&Block, Range<usize>)> {
        let Range { start, end } = resolve_range(range, self.len())?;
        Ok((self.0.block(), start * size_of::<T>()..end * size_of::<T>()))
    }
}

impl<T> Deref for Managed<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

// Another buffer may be swapped in, so every method asks the block what it is.
impl<T> DerefMut for Managed<T> {
    fn deref_mut(&mut self) -> &mut Buffer<T> {
        &mut self.0
    }
}

impl<T> From<Managed<T>> for Buffer<T> {
    fn from(managed: Managed<T>) -> Self {
        managed.0
    }
}

impl<T> fmt::Debug for Managed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Managed").field(&self.0).finish()
    }
}
