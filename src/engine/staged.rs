//! Runs a staged copy chunk by chunk.
//!
//! Chunks take turns on the lanes. Each lane has its own queue and staging, so the queue's order
//! alone keeps a chunk from overwriting the one before, while the lanes overlap each other.

use super::staging::Staging;
use super::{Engine, Lease};
use crate::backend::{Place, Queue};
use crate::layout::Walk;
use crate::plan::{DRIVER_STAGED_BYTES, Means, Mover, SUSTAINED_BYTES, Stages, Wire};
use crate::pool::Room;
use crate::strided::Pass;
use crate::{Memory, Result};
use smallvec::SmallVec;

pub(super) struct Pipeline<'a> {
    stages: &'a Stages,
    lanes: SmallVec<[Lane<'a>; 3]>,
}

struct Lane<'a> {
    /// First, so that the queue is drained before its memory is given up.
    lease: Lease<'a>,
    engine: &'a Engine,
    staging: Option<Staging>,
    scratch: Option<Staging>,
    /// A chunk on its way to `staging`, for the host to unpack.
    arriving: Option<Wire>,
}

impl Engine {
    /// Gathers what `stages` needs. If something has run out, lowers `means` instead.
    pub(super) fn pipeline<'a>(
        &'a self,
        stages: &'a Stages,
        means: &mut Means,
    ) -> Result<Option<Pipeline<'a>>> {
        let mut lanes = SmallVec::new();
        let host = if means.ring { Memory::Pinned } else { Memory::Pageable };
        // Making room would stall the GPU, for a copy that does nearly as well without.
        let room = if stages.wire.bytes() > DRIVER_STAGED_BYTES { Room::Make } else { Room::AsIs };
        let claim = |wanted: bool, memory| {
            if wanted { self.staging(memory, stages.size, room) } else { Ok(None) }
        };
        for _ in 0..stages.lanes() {
            let (scratch, staging) =
                (claim(stages.device_pass, Memory::Device)?, claim(stages.host_pass, host)?);
            let no_scratch = stages.device_pass && scratch.is_none();
            if no_scratch || (stages.host_pass && staging.is_none()) {
                match stages.size {
                    0 if no_scratch => means.scratch = false,
                    0 => (means.ring, means.mapped) = (false, false),
                    size => means.size = size - 1,
                }
                return Ok(None);
            }
            lanes.push(Lane {
                lease: Lease::new(self)?,
                engine: self,
                staging,
                scratch,
                arriving: None,
            });
        }
        Ok(Some(Pipeline { stages, lanes }))
    }

    /// Submits the device's part of a chunk. With a host pass, the host's side is the staging.
    ///
    /// # Safety
    /// As for `Backend::submit`, also for `scratch`, which holds any chunk.
    pub(super) unsafe fn enqueue_chunk(
        &self,
        queue: Queue,
        stages: &Stages,
        chunk: &Wire,
        [src, dst]: [Place; 2],
        scratch: Option<Place>,
    ) -> Result<()> {
        // SAFETY: the caller's promise. The planner gives a kernel only pinned host memory.
        let send = |mover, src, dst, walk| unsafe { self.enqueue(queue, mover, src, dst, &walk) };
        let link = |src, dst| send(stages.link, src, dst, stages.link_walk(chunk));
        match scratch {
            None => link(src, dst),
            Some(scratch) if stages.upload => {
                link(src, scratch).and_then(|()| send(Mover::Kernel, scratch, dst, chunk.unpack()))
            }
            Some(scratch) => {
                send(Mover::Kernel, src, scratch, chunk.pack()).and_then(|()| link(scratch, dst))
            }
        }
    }
}

impl Pipeline<'_> {
    /// # Safety
    /// As for `Engine::copy`, with the walk that the stages were planned for.
    pub unsafe fn run(mut self, src: Place, dst: Place) -> Result<()> {
        let count = self.lanes.len();
        let mut turn = 0;
        // SAFETY: the caller's promise outlasts the lanes, and chunks are disjoint parts of the
        // walk. A lane that the host touches is finished before its next chunk starts.
        unsafe {
            for chunk in self.stages.chunks() {
                let lane = &mut self.lanes[turn % count];
                if self.stages.host_pass {
                    lane.finish(self.stages, dst)?;
                }
                lane.start(self.stages, chunk, src, dst)?;
                turn += 1;
            }
            (turn..turn + count)
                .try_for_each(|turn| self.lanes[turn % count].finish(self.stages, dst))
        }
    }
}

impl Lane<'_> {
    /// # Safety
    /// As for `Engine::copy`, until the lane is finished or dropped. No work is using `staging`.
    unsafe fn start(&mut self, stages: &Stages, chunk: Wire, src: Place, dst: Place) -> Result<()> {
        let [staging, scratch] =
            [&self.staging, &self.scratch].map(|it| it.as_ref().map(Staging::place));
        // SAFETY: staging and scratch are this lane's, outlive its work, and hold any chunk.
        unsafe {
            let ends = match staging {
                Some(staging) if stages.upload => {
                    self.host_pass(stages, src, staging, &chunk.pack());
                    [staging, dst]
                }
                _ => [src, staging.unwrap_or(dst)],
            };
            self.engine.enqueue_chunk(self.lease.queue(), stages, &chunk, ends, scratch)?;
        }
        self.arriving = (!stages.upload).then_some(chunk);
        Ok(())
    }

    /// # Safety
    /// `dst` is the one given to `start`.
    unsafe fn finish(&mut self, stages: &Stages, dst: Place) -> Result<()> {
        self.lease.wait()?;
        if let (Some(chunk), Some(staging)) = (self.arriving.take(), &self.staging) {
            // SAFETY: the chunk has arrived, and `start`'s caller vouched for `dst`.
            unsafe { self.host_pass(stages, staging.place(), dst, &chunk.unpack()) }
        }
        Ok(())
    }

    /// # Safety
    /// As for `Copier::copy`.
    unsafe fn host_pass(&self, stages: &Stages, src: Place, dst: Place, walk: &Walk) {
        let pass = Pass {
            drains: !stages.upload,
            crew: stages.size > 0,
            sustained: stages.wire.bytes() > SUSTAINED_BYTES,
        };
        // SAFETY: the caller's promise.
        unsafe { self.engine.copier.copy(src.pointer(0), dst.pointer(0), walk, Some(pass)) }
    }
}
