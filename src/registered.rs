//! Host memory that is pinned where it is.
#![allow(unsafe_code)]

use crate::engine::Engine;
use crate::host::PodVec;
use crate::pool::Slot;
use crate::region::Region;
use crate::{Device, Layout, Pod, Rejected, Result};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A `Vec` or a boxed slice that is pinned in place. It derefs to a slice, any part of which its
/// device copies with no staging.
///
/// Dropping it does not stall the GPU: the pinned pool keeps the memory until it is trimmed. A `Vec`
/// that is mostly spare capacity is unpinned and freed at once.
///
/// ```
/// # let device = pitchline::Device::auto();
/// let samples = device.register(vec![0.5f32; 1 << 20])?;
/// let buffer = device.upload(&samples)?;
/// let samples: Vec<f32> = samples.release();
/// # Ok::<(), pitchline::Error>(())
/// ```
pub struct Registered<T: Pod, H = Vec<T>> {
    /// First, so that it is unpinned before it is freed.
    registration: Registration,
    data: PodVec<T>,
    _was: PhantomData<fn() -> H>,
}

/// Keeps a range pinned. Dropping it unpins that, for which the driver waits for the whole GPU.
#[must_use]
pub struct Registration {
    engine: Engine,
    slot: Option<Slot>,
}

impl Device {
    /// Pins a `Vec<T>` or a `Box<[T]>` with no copy, within the pinned limit.
    pub fn register<T: Pod, H>(&self, host: H) -> std::result::Result<Registered<T, H>, Rejected<H>>
    where
        H: Into<Vec<T>> + From<Vec<T>> + Deref<Target = [T]>,
    {
        let mut data: Vec<T> = host.into();
        // SAFETY: the result owns the elements, never moves them, and unpins them before they go.
        match unsafe { self.register_range(&raw mut *data) } {
            Ok(registration) => {
                Ok(Registered { registration, data: PodVec(data), _was: PhantomData })
            }
            Err(error) => Err(Rejected { error, value: data.into() }),
        }
    }

    /// Pins any writable range of host memory, within the pinned limit.
    ///
    /// # Safety
    /// The range stays mapped and writable until the result is dropped. No copy of a part of it is
    /// under way then, on any thread or stream.
    pub unsafe fn register_range<T: Pod>(&self, range: *mut [T]) -> Result<Registration> {
        // SAFETY: the caller's promise.
        unsafe { Registration::new(self.engine(), range, false) }
    }

    /// The same for memory that may be read-only, such as a mapped file.
    ///
    /// # Safety
    /// As for [`register_range`](Self::register_range), and no copy has the range as its destination.
    pub unsafe fn register_read_only<T: Pod>(&self, range: *const [T]) -> Result<Registration> {
        // SAFETY: the caller's promise.
        unsafe { Registration::new(self.engine(), range, true) }
    }
}

impl Registration {
    /// # Safety
    /// As for `Device::register_range`.
    unsafe fn new<T>(engine: &Engine, range: *const [T], read_only: bool) -> Result<Self> {
        let region = Region::around(range.cast::<T>(), Layout::dense(&[range.len()])?)?;
        let (address, bytes) = (region.place.allocation, range.len() * size_of::<T>());
        // SAFETY: the caller's promise.
        let slot = unsafe { engine.register(address, bytes, read_only) }?;
        Ok(Self { engine: engine.clone(), slot })
    }

    fn unpin(&mut self) {
        self.slot.take().into_iter().for_each(|slot| self.engine.unregister(slot));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.unpin();
    }
}

impl<T: Pod, H: From<Vec<T>>> Registered<T, H> {
    /// Unpins the memory and gives it back. The driver first waits for the whole GPU.
    pub fn release(mut self) -> H {
        self.registration.unpin();
        std::mem::take(&mut self.data.0).into()
    }
}

impl<T: Pod, H> Drop for Registered<T, H> {
    fn drop(&mut self) {
        // The pool counts only what is pinned, so it must not be left much more than that.
        let spare = (self.data.0.capacity() - self.len()) * size_of::<T>();
        if let Some(slot) = self.registration.slot.take_if(|slot| spare <= slot.size.max(64)) {
            let data = PodVec(std::mem::take(&mut self.data.0));
            self.registration.engine.retire(slot, Box::new(data));
        }
    }
}

impl<T: Pod, H> Deref for Registered<T, H> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.data.0
    }
}

impl<T: Pod, H> DerefMut for Registered<T, H> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.data.0
    }
}

impl<T: Pod, H> AsRef<[T]> for Registered<T, H> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Pod + fmt::Debug, H> fmt::Debug for Registered<T, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.slot.map_or(0, |slot| slot.size);
        write!(f, "Registration({bytes} bytes for {})", self.engine.info().id)
    }
}
