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
        let queue = engine.take_queue()?;
        Ok(Self { engine, queue, busy: false })
    }

    /// The queue, for work whose memory outlives the next wait or the lease.
    pub fn queue(&mut self) -> Queue {
        self.busy = true;
        self.queue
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
        self.engine.put_queue(self.queue);
    }
}

impl Engine {
    /// An idle queue of the lowest priority.
    pub(super) fn take_queue(&self) -> Result<Queue> {
        // The host's queues cost nothing, so they are not worth a lock.
        let idle = if self.means.host { None } else { lock(&self.idle_queues).pop() };
        idle.map_or_else(|| self.backend.create_queue(0), Ok)
    }

    pub(super) fn put_queue(&self, queue: Queue) {
        if !self.means.host {
            lock(&self.idle_queues).push(queue);
        }
    }

    /// Submits all of `walk`.
    ///
    /// # Safety
    /// As for `Backend::submit`.
    pub(super) unsafe fn enqueue(
        &self,
        queue: Queue,
        mover: Mover,
        src: Place,
        dst: Place,
        walk: &Walk,
    ) -> Result<()> {
        // SAFETY: the caller's promise covers each part of the walk.
        let submit = |op: Op<'_>| unsafe { self.backend.submit(queue, op) };
        if mover == Mover::Kernel {
            return submit(Op::Kernel { src, dst, walk });
        } else if walk.axes.is_empty() {
            return submit(Op::Dma { src, dst, walk });
        }
        let Dma { mut call, starts } = Dma::new(walk, self.means.max_pitch);
        starts.offsets().try_for_each(|start| {
            (call.src, call.dst) = start;
            submit(Op::Dma { src, dst, walk: &call })
        })
    }
}
