//! A copy that can be captured in a graph.
#![allow(unsafe_code)]

use crate::backend::Queue;
use crate::engine::Recipe;
use crate::layout::Walk;
use crate::sys::CUstream;
use crate::{Pod, Result, View, ViewMut};
use std::fmt;

/// A copy that has its plan, its kernels and its scratch. It keeps addresses, and borrows nothing.
pub struct Prepared(Recipe);

impl<T: Pod> ViewMut<'_, T> {
    /// Prepares what [`copy_from`](Self::copy_from) would do, for launching any number of times.
    ///
    /// On a GPU, one side is its memory, and the other is that too or is pinned.
    pub fn prepare(&self, src: &View<'_, T>) -> Result<Prepared> {
        let (src, dst) = (src.unwatched()?, &self.region);
        dst.owner.iter().try_for_each(|block| block.permit(dst.write))?;
        let walk = Walk::between(&src.layout, &dst.layout, size_of::<T>())?;
        Recipe::new(&dst.path_from(src), walk).map(Prepared)
    }
}

impl Prepared {
    /// Submits the copy to `stream`, with no allocation, wait, event or use of a pool, so a graph can
    /// capture and replay it. The CPU ignores `stream`, and copies at once.
    ///
    /// # Safety
    /// `stream` is of the device's context, or stands for a default one. Whenever the copy runs, this
    /// value and both sides are alive, nothing else touches the destination, and nothing writes the
    /// source. [`Stream::lend`](crate::Stream::lend) can see to that order for buffers.
    pub unsafe fn launch(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise. Two runs at once would touch the same destination.
        unsafe { self.0.submit(Queue(stream.expose_provenance())) }
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").finish_non_exhaustive()
    }
}
