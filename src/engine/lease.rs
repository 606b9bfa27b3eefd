//! The loan of an idle queue to one blocking call.

use super::Engine;
use crate::backend::{Op, Place, Queue};
use crate::layout::Walk;
use crate::plan::{Dma, Mover};
use crate::{Result, lock};

/// A queue that is drained on every path out, so that its work never outlives a borrow.
pub(super) struct Lease<'a> {
    engine: &'a Engine,
    queue: Queue,
    busy: bool,
}

impl<'a> Lease<'a> {
    pub fn new(engine: &'a Engine) -> Result<Self> {
        // The host's queues cost nothing, so they are not worth a lock.
        let idle = if engine.means.host { None } else { lock(&engine.idle_queues).pop() };
        let queue = idle.map_or_else(|| engine.backend.create_queue(), Ok)?;
        Ok(Self { engine, queue, busy: false })
    }

    /// # Safety
    /// The memory is as `Backend::submit` asks, until this lease is waited for or dropped.
    pub unsafe fn submit(&mut self, op: Op<'_>) -> Result<()> {
        self.busy = true;
        // SAFETY: the caller's promise; the queue is the back end's.
        unsafe { self.engine.backend.submit(self.queue, op) }
    }

    /// Submits all of `walk`.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    pub unsafe fn copy(&mut self, mover: Mover, src: Place, dst: Place, walk: &Walk) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if mover == Mover::Kernel {
                return self.submit(Op::Kernel { src, dst, walk });
            } else if walk.axes.is_empty() {
                return self.submit(Op::Dma { src, dst, walk });
            }
        }
        let Dma { mut call, starts } = Dma::new(walk, self.engine.means.max_pitch);
        for start in starts.offsets() {
            (call.src, call.dst) = start;
            // SAFETY: the caller's promise covers each part of the walk.
            unsafe { self.submit(Op::Dma { src, dst, walk: &call }) }?;
        }
        Ok(())
    }

    pub fn wait(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.busy) {
            return Ok(());
        }
        // SAFETY: the queue is the back end's.
        unsafe { self.engine.backend.wait(self.queue) }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // Work is left only when an error or a panic is already on its way out.
        let _ = self.wait();
        if !self.engine.means.host {
            lock(&self.engine.idle_queues).push(self.queue);
        }
    }
}
