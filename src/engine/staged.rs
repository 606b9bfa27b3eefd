//! Runs a staged copy chunk by chunk.
//!
//! Chunks take turns on the lanes. Each lane has its own queue and staging, so the queue's order
//! alone keeps a chunk from overwriting the one before, while the lanes overlap each other.

use super::staging::Staging;
use super::{Engine, Lease};
use crate::backend::{Place, Queue};
use crate::plan::{Means, Mover, Stages, Wire};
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
        let claim = |wanted: bool, memory| {
            if wanted { self.staging(memory, stages.size, Room::Make) } else { Ok(None) }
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
        let (count, stages) = (self.lanes.len(), self.stages);
        let mut turn = 0;
        // SAFETY: the caller's promise outlasts the lanes, and chunks are disjoint parts of the
        // walk. A lane that the host touches is finished before its next chunk starts.
        unsafe {
            if stages.upload && stages.host_pass {
                self.pack_and_send(src, dst)?;
            } else {
                for chunk in stages.chunks() {
                    let lane = &mut self.lanes[turn % count];
                    if stages.host_pass {
                        lane.finish(stages, dst)?;
                    }
                    let ends = [src, lane.staging().unwrap_or(dst)];
                    lane.send(stages, &chunk, ends)?;
                    lane.arriving = Some(chunk);
                    turn += 1;
                }
            }
            (turn..turn + count).try_for_each(|turn| self.lanes[turn % count].finish(stages, dst))
        }
    }

    /// The caller sends each chunk while its helpers are already packing the next.
    ///
    /// # Safety
    /// As for [`run`](Self::run), which finishes the lanes.
    unsafe fn pack_and_send(&mut self, src: Place, dst: Place) -> Result<()> {
        let (count, stages, engine) = (self.lanes.len(), self.stages, self.lanes[0].engine);
        let pass = Some(pass(stages));
        let mut packed: Option<(usize, Place, Wire)> = None;
        // SAFETY: the caller's promise. A lane's chunk is sent, and has left its staging, before
        // the next is packed there.
        unsafe {
            let send = |lanes: &mut [Lane<'_>], packed: Option<(usize, Place, Wire)>| {
                packed.map_or(Ok(()), |(i, staging, chunk)| {
                    lanes[i].send(stages, &chunk, [staging, dst])
                })
            };
            for (chunk, i) in stages.chunks().zip((0..count).cycle()) {
                send(&mut self.lanes, packed.take_if(|_| count == 1))?;
                self.lanes[i].lease.wait()?;
                let Some(staging) = self.lanes[i].staging() else {
                    unreachable!("a host pass has staging")
                };
                let mut sent = Ok(());
                let errand = || sent = send(&mut self.lanes, packed.take());
                engine.copier.copy_after(
                    errand,
                    src.pointer(0),
                    staging.pointer(0),
                    &chunk.pack(),
                    pass,
                );
                sent?;
                packed = Some((i, staging, chunk));
            }
            send(&mut self.lanes, packed)
        }
    }
}

fn pass(stages: &Stages) -> Pass {
    Pass { drains: !stages.upload, crew: stages.size > 0 }
}

impl Lane<'_> {
    /// It has some if the stages have a host pass.
    fn staging(&self) -> Option<Place> {
        self.staging.as_ref().map(Staging::place)
    }

    /// # Safety
    /// As for `Engine::enqueue_chunk`, until the lane is finished or dropped.
    unsafe fn send(&mut self, stages: &Stages, chunk: &Wire, ends: [Place; 2]) -> Result<()> {
        let scratch = self.scratch.as_ref().map(Staging::place);
        // SAFETY: the scratch is this lane's, outlives its work, and holds any chunk.
        unsafe { self.engine.enqueue_chunk(self.lease.queue(), stages, chunk, ends, scratch) }
    }

    /// # Safety
    /// `dst` is the pipeline's.
    unsafe fn finish(&mut self, stages: &Stages, dst: Place) -> Result<()> {
        self.lease.wait()?;
        if let (Some(chunk), Some(staging)) = (self.arriving.take(), self.staging()) {
            // SAFETY: the chunk has arrived, and the pipeline's caller vouched for `dst`.
            unsafe {
                self.engine.copier.copy(
                    staging.pointer(0),
                    dst.pointer(0),
                    &chunk.unpack(),
                    Some(pass(stages)),
                )
            }
        }
        Ok(())
    }
}
