//! Runs a staged copy chunk by chunk.
//!
//! Chunks take turns on the lanes. Each lane has its own queue and staging, so the queue's order
//! alone keeps a chunk from overwriting the one before, while the lanes overlap each other.

use super::staging::Staging;
use super::{Engine, Lease};
use crate::backend::Place;
use crate::layout::Walk;
use crate::plan::{Means, Mover, Stages, Wire};
use crate::strided::{Copier, Pass};
use crate::{Memory, Result};
use smallvec::SmallVec;
use std::sync::Arc;

pub(super) struct Pipeline<'a> {
    stages: &'a Stages,
    lanes: SmallVec<[Lane<'a>; 3]>,
}

struct Lane<'a> {
    /// First, so that the queue is drained before its memory is given up.
    lease: Lease<'a>,
    copier: &'a Copier,
    staging: Option<Staging<'a>>,
    scratch: Option<Staging<'a>>,
    /// A chunk on its way to `staging`, for the host to unpack.
    arriving: Option<Wire>,
}

impl Engine {
    /// Gathers what `stages` needs. If something has run out, lowers `means` instead.
    pub(super) fn pipeline<'a>(
        self: &'a Arc<Self>,
        stages: &'a Stages,
        means: &mut Means,
    ) -> Result<Option<Pipeline<'a>>> {
        let mut lanes = SmallVec::new();
        let host = if means.ring { Memory::Pinned } else { Memory::Pageable };
        let claim = |wanted: bool, memory| {
            if wanted { self.staging(memory, stages.size) } else { Ok(None) }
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
            let (lease, copier) = (Lease::new(self)?, &self.copier);
            lanes.push(Lane { lease, copier, staging, scratch, arriving: None });
        }
        Ok(Some(Pipeline { stages, lanes }))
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
        let link = stages.link_walk(&chunk);
        // SAFETY: staging and scratch are this lane's, outlive its work, and hold any chunk.
        // The planner gives a kernel only pinned host memory.
        unsafe {
            if stages.upload {
                if let Some(staging) = staging {
                    self.host_pass(stages, src, staging, &chunk.pack());
                }
                self.lease.copy(
                    stages.link,
                    staging.unwrap_or(src),
                    scratch.unwrap_or(dst),
                    &link,
                )?;
                if let Some(scratch) = scratch {
                    self.lease.copy(Mover::Kernel, scratch, dst, &chunk.unpack())?;
                }
            } else {
                if let Some(scratch) = scratch {
                    self.lease.copy(Mover::Kernel, src, scratch, &chunk.pack())?;
                }
                self.lease.copy(
                    stages.link,
                    scratch.unwrap_or(src),
                    staging.unwrap_or(dst),
                    &link,
                )?;
                self.arriving = Some(chunk);
            }
        }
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
        let pass = Pass { drains: !stages.upload, crew: stages.size > 0 };
        // SAFETY: the caller's promise.
        unsafe { self.copier.copy(src.pointer(0), dst.pointer(0), walk, Some(pass)) }
    }
}
