//! A line whose queue the user submits to as well: theirs, or ours while it is lent.

use super::feed::Feed;
use super::{Block, Engine, Fence, Line, Work};
use crate::Result;
use crate::backend::Queue;
use crate::order::{Access, Needs};
use crate::pool::Room;
use crate::sys::{CU_STREAM_PER_THREAD, CUstream};

/// A user's queue.
pub(crate) struct Lent {
    pub(super) queue: Queue,
    /// It is another on each thread.
    pub(super) shifting: bool,
    pub(super) lender: Option<Box<dyn Send>>,
}

impl Line {
    /// # Safety
    /// `raw` stands for a default stream, or is one that lives until `lender` is dropped. With no
    /// lender, it outlives the line.
    pub unsafe fn adopt(
        engine: &Engine,
        raw: CUstream,
        dma_only: bool,
        lender: Option<Box<dyn Send>>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (queue, shifting) =
                (engine.cuda()?.check_stream(raw)?, raw == CU_STREAM_PER_THREAD);
            Self::new(engine, 0, dma_only, Some(Lent { queue, shifting, lender }))
        }
    }

    pub fn queue(&self) -> Queue {
        self.track.queues[0]
    }

    /// Makes whatever the user next submits follow the line's work, and all that is in the way of
    /// `operands`. It blocks for work that is not on the device yet.
    pub fn lead(&self, operands: &[(&Block, Access)]) -> Result<()> {
        let mut needs = Needs::new();
        if !self.gather(operands, &mut needs)? {
            // SAFETY: it touches no memory.
            return unsafe { self.in_place(&Work::Nothing, &needs, operands) }.map(drop);
        }
        self.add_last(&mut needs);
        let Some(signals) = self.signals(&needs)?.filter(|_| !self.track.means.host) else {
            return needs.wait();
        };
        let mut feed = Feed::new(&self.track, Room::AsIs);
        feed.awaits = signals;
        let led = feed.queue(0);
        feed.release();
        led.map(drop)
    }

    /// Notes all that the user has submitted so far as a use of `operands`, and does as
    /// [`lead`](Self::lead). If this fails, the user's work is over.
    ///
    /// # Safety
    /// Operands that are written are the caller's exclusively. Someone keeps the fence until it lands.
    pub unsafe fn trail(&self, operands: &[(&Block, Access)]) -> Result<Fence> {
        let written = operands.iter().filter(|(_, access)| *access != Access::Read);
        // SAFETY: the caller's promise, and the queue is the back end's.
        let fence = unsafe {
            let taken = self
                .engine()
                .backend
                .take_in(self.queue(), &mut written.map(|(block, _)| block.place()));
            taken.and_then(|()| self.submit_as(true, Work::Nothing, operands, None))
        };
        // Waiting for a capture would break it, and its work does not run.
        fence.inspect_err(|error| {
            if !matches!(error, crate::Error::Capturing | crate::Error::Forked) {
                drop(self.drain());
            }
        })
    }

    /// Waits for all that is on its queue.
    pub(super) fn drain(&self) -> Result<()> {
        // SAFETY: the queue is the back end's.
        unsafe { self.engine().backend.wait(self.queue()) }
    }
}
