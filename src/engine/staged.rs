//! Runs a staged copy chunk by chunk.
//!
//! Chunks take turns on the lanes. Each lane has its own queue and staging, so the queue's order
//! alone keeps a chunk from overwriting the one before, while the lanes overlap each other.

use super::{Block, Engine, Lease};
use crate::backend::Place;
use crate::plan::{MAX_SCRATCH, Means, Mover, Stages, Wire};
use crate::{Error, Memory, Result, strided};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(super) struct Pipeline<'a> {
    stages: &'a Stages,
    lanes: SmallVec<[Lane<'a>; 2]>,
}

struct Lane<'a> {
    /// First, so that the queue is drained before its memory is given up.
    lease: Lease<'a>,
    staging: Option<Block>,
    scratch: Option<Scratch>,
    /// A chunk on its way to `staging`, for the host to unpack.
    arriving: Option<Wire>,
}

/// Device memory that counts against `MAX_SCRATCH`.
struct Scratch {
    block: Block,
    bytes: usize,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.block.engine().scratch_in_use.fetch_sub(self.bytes, Relaxed);
    }
}

impl Engine {
    /// Gathers what `stages` needs. If something has run out, strikes it from `means` instead.
    pub(super) fn pipeline<'a>(
        self: &'a Arc<Self>,
        stages: &'a Stages,
        means: &mut Means,
    ) -> Result<Option<Pipeline<'a>>> {
        let (bytes, mut lanes) = (stages.lane_bytes(), SmallVec::new());
        for _ in 0..stages.lanes() {
            let scratch = if stages.device_pass { self.scratch(bytes)? } else { None };
            if stages.device_pass && scratch.is_none() {
                means.scratch = false;
                return Ok(None);
            }
            let staging = stages.host_pass.then(|| self.allocate_host(bytes, 1)).transpose()?;
            let pageable = |block: &Block| block.place().memory == Memory::Pageable;
            if stages.link == Mover::Kernel && staging.as_ref().is_some_and(pageable) {
                means.mapped = false;
                return Ok(None);
            }
            lanes.push(Lane { lease: Lease::new(self)?, staging, scratch, arriving: None });
        }
        Ok(Some(Pipeline { stages, lanes }))
    }

    fn scratch(self: &Arc<Self>, bytes: usize) -> Result<Option<Scratch>> {
        let claim = |used| Some(used + bytes).filter(|&used| used <= MAX_SCRATCH);
        if self.scratch_in_use.fetch_update(Relaxed, Relaxed, claim).is_err() {
            return Ok(None);
        }
        let block = self.allocate(Memory::Device, bytes, 1);
        if block.is_err() {
            self.scratch_in_use.fetch_sub(bytes, Relaxed);
        }
        match block {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            block => Ok(Some(Scratch { block: block?, bytes })),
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
                    lane.finish(dst)?;
                }
                lane.start(self.stages, chunk, src, dst)?;
                turn += 1;
            }
            (turn..turn + count).try_for_each(|turn| self.lanes[turn % count].finish(dst))
        }
    }
}

impl Lane<'_> {
    /// # Safety
    /// As for `Engine::copy`, until the lane is finished or dropped. No work is using `staging`.
    unsafe fn start(&mut self, stages: &Stages, chunk: Wire, src: Place, dst: Place) -> Result<()> {
        let staging = self.staging.as_ref().map(Block::place);
        let scratch = self.scratch.as_ref().map(|scratch| scratch.block.place());
        let link = stages.link_walk(&chunk);
        // SAFETY: staging and scratch are this lane's, outlive its work, and hold any chunk.
        // The planner gives a kernel only pinned host memory.
        unsafe {
            if stages.upload {
                if let Some(staging) = staging {
                    strided::copy(src.pointer(0), staging.pointer(0), &chunk.pack());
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
    unsafe fn finish(&mut self, dst: Place) -> Result<()> {
        self.lease.wait()?;
        if let (Some(chunk), Some(staging)) = (self.arriving.take(), &self.staging) {
            // SAFETY: the chunk has arrived, and `start`'s caller vouched for `dst`.
            unsafe { strided::copy(staging.place().pointer(0), dst.pointer(0), &chunk.unpack()) }
        }
        Ok(())
    }
}
