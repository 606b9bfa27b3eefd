//! Giving a track the work that needs nothing more from the host, without waiting for it.

use super::staging::Staging;
use super::track::Track;
use super::{Block, Mark};
use crate::backend::{Op, Place, Queue};
use crate::layout::Walk;
use crate::order::Signal;
use crate::plan::{Dma, INLINE_BYTES, Mover, Stages, Way, Wire};
use crate::pool::Room;
use crate::{Memory, Result, Route};
use std::sync::Arc;

/// Unless it is released, dropping it drains the track, so that no work outlives an error.
pub(super) struct Feed<'a> {
    pub track: &'a Track,
    /// The calls that it may still make.
    pub room: usize,
    /// Whether it may wait for a pool to make room for its tables.
    pub pools: Room,
    /// The cells that it has launched.
    pub cells: usize,
    /// That of its last copy.
    pub route: Route,
    /// What the work must follow. The first call submits these.
    pub awaits: Vec<Arc<Beacon>>,
    /// Which queues have work.
    busy: [bool; 2],
    held: Held,
}

/// The memory that work passes through.
#[derive(Default)]
struct Held {
    blocks: Vec<Arc<Block>>,
    scratch: Vec<Arc<Staging>>,
}

/// The end of a feed's work, with all that has to live until then.
pub(crate) struct Beacon {
    pub(super) mark: Mark,
    _held: Held,
    _track: Arc<Track>,
}

impl Signal for Beacon {
    fn poll(&self) -> Option<Result<()>> {
        self.mark.poll()
    }
}

impl<'a> Feed<'a> {
    pub fn new(track: &'a Track, pools: Room) -> Self {
        Self {
            track,
            room: 0,
            pools,
            cells: 0,
            route: Route::Dma,
            awaits: Vec::new(),
            busy: [false; 2],
            held: Held::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.busy[0]
    }

    pub fn holds_blocks(&self) -> bool {
        !self.held.blocks.is_empty()
    }

    /// Keeps a block until the work is done.
    pub fn hold(&mut self, block: impl Into<Arc<Block>>) -> Place {
        let block = block.into();
        let place = block.place();
        self.held.blocks.push(block);
        place
    }

    /// A queue, for work that is about to be submitted. The main one comes first.
    pub fn queue(&mut self, lane: usize) -> Result<Queue> {
        let queue = self.track.queues[lane];
        self.busy[lane] = true;
        for beacon in std::mem::take(&mut self.awaits) {
            // SAFETY: the queue is the back end's, and the beacon keeps its marker.
            unsafe { self.track.engine.backend.submit(queue, Op::Await(beacon.mark.marker())) }?;
        }
        Ok(queue)
    }

    /// # Safety
    /// As for `Backend::submit`, until the feed has been drained or its beacon is reached.
    pub unsafe fn submit(&mut self, op: Op<'_>) -> Result<()> {
        self.room = self.room.saturating_sub(1);
        // SAFETY: the caller's promise.
        unsafe { self.track.engine.backend.submit(self.queue(0)?, op) }
    }

    /// Returns false, having submitted nothing, if the copy needs the host or more room.
    ///
    /// # Safety
    /// As for `Engine::copy`, and as long as for [`submit`](Self::submit).
    pub unsafe fn copy(&mut self, mut src: Place, mut dst: Place, walk: &Walk) -> Result<bool> {
        let (engine, mut means) = (&self.track.engine, self.track.means);
        engine.recognise_both(&mut src, &mut dst, walk);
        match (src.memory, dst.memory) {
            (Memory::Device, Memory::Device | Memory::Pinned)
            | (Memory::Pinned, Memory::Device) => {}
            // SAFETY: the caller's promise.
            (Memory::Pageable, Memory::Device) => return unsafe { self.bounce(src, dst, walk) },
            _ => return Ok(false),
        }
        loop {
            let way = engine.way(walk, src.memory, dst.memory, &mut means)?;
            self.route = way.route(&self.track.means, &means);
            match way {
                Way::Direct(mover) => {
                    let loops = mover == Mover::Dma && !walk.axes.is_empty();
                    if !self.spend(if loops { Dma::new(walk, means.max_pitch).calls() } else { 1 })
                    {
                        return Ok(false);
                    }
                    // SAFETY: the caller's promise.
                    return unsafe { engine.enqueue(self.queue(0)?, mover, src, dst, walk) }
                        .map(|()| true);
                }
                Way::Staged(stages) if stages.device_pass && !stages.host_pass => {
                    let lanes =
                        (0..stages.lanes()).map(|lane| self.track.scratch(lane, stages.size));
                    match lanes.collect::<Result<Option<Vec<_>>>>()? {
                        Some(scratch) => {
                            // SAFETY: the caller's promise.
                            return unsafe { self.staged(&stages, scratch, [src, dst]) };
                        }
                        None if stages.size > 0 => means.size = stages.size - 1,
                        None => return Ok(false),
                    }
                }
                _ => return Ok(false),
            }
        }
    }

    fn spend(&mut self, calls: usize) -> bool {
        self.room.checked_sub(calls).map(|left| self.room = left).is_some()
    }

    /// A pinned block for the dense form of a small copy.
    fn between(&self, wire: &Wire) -> Result<Option<Block>> {
        if wire.bytes() > INLINE_BYTES {
            return Ok(None);
        }
        self.track.engine.spare(Memory::Pinned, wire.bytes(), 1, Room::AsIs)
    }

    /// Starts a small copy to pageable memory. Returns the block that it goes to, and the walk from
    /// there to `dst`, or `None` if it has submitted nothing.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy). The block is read only after the feed's work has succeeded.
    pub unsafe fn fetch(
        &mut self,
        src: Place,
        dst: Place,
        walk: &Walk,
    ) -> Result<Option<(Arc<Block>, Walk)>> {
        if (src.memory, dst.memory) != (Memory::Device, Memory::Pageable) {
            return Ok(None);
        }
        let wire = Wire::in_dst_order(walk);
        let Some(block) = self.between(&wire)?.map(Arc::new) else {
            return Ok(None);
        };
        let pinned = self.hold(block.clone());
        // SAFETY: the caller's promise. The block holds the dense form, and outlives the work.
        let fed = unsafe { self.copy(src, pinned, &wire.pack()) }?;
        Ok(fed.then(|| (block, wire.unpack())))
    }

    /// Takes a small pageable source through a pinned block.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn bounce(&mut self, src: Place, dst: Place, walk: &Walk) -> Result<bool> {
        let (engine, wire) = (&self.track.engine, Wire::in_src_order(walk));
        let Some(block) = self.between(&wire)? else {
            return Ok(false);
        };
        let pinned = self.hold(block);
        // SAFETY: the caller's promise. The block holds the dense form, and outlives the work.
        unsafe {
            engine.copier.copy(src.pointer(0), pinned.pointer(0), &wire.pack(), None);
            let fed = self.copy(pinned, dst, &wire.unpack());
            self.route = Route::Ring;
            fed
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy). `scratch` is the track's, for each lane of `stages`.
    unsafe fn staged(
        &mut self,
        stages: &Stages,
        scratch: Vec<Arc<Staging>>,
        ends: [Place; 2],
    ) -> Result<bool> {
        if !self.spend(stages.calls()) {
            return Ok(false);
        }
        self.held.scratch.extend(scratch.iter().cloned());
        let forks = scratch.len() > 1;
        if forks {
            self.tie(0, 1)?;
        }
        for (chunk, (lane, scratch)) in stages.chunks().zip(scratch.iter().enumerate().cycle()) {
            let (queue, scratch) = (self.queue(lane)?, Some(scratch.place()));
            // SAFETY: the caller's promise. Only this queue uses the scratch, which is held.
            unsafe { self.track.engine.enqueue_chunk(queue, stages, &chunk, ends, scratch) }?;
        }
        if forks {
            self.tie(1, 0)?;
        }
        Ok(true)
    }

    /// Makes one lane wait for what the other has now.
    fn tie(&mut self, first: usize, second: usize) -> Result<()> {
        let engine = &self.track.engine;
        let mark = Mark::new(engine, false)?;
        // SAFETY: the queues and the marker are the back end's.
        unsafe {
            engine.backend.submit(self.queue(first)?, Op::Record(mark.marker()))?;
            engine.backend.submit(self.queue(second)?, Op::Await(mark.marker()))
        }
    }

    /// Marks the end of the work on `track`, which is the feed's. The beacon must outlive the work.
    pub fn beacon(&mut self, track: &Arc<Track>) -> Result<Beacon> {
        let mark = Mark::new(&track.engine, false)?;
        // SAFETY: the marker is the back end's.
        unsafe { self.submit(Op::Record(mark.marker())) }?;
        Ok(Beacon { mark, _held: std::mem::take(&mut self.held), _track: track.clone() })
    }

    /// Leaves the work to its beacon.
    pub fn release(&mut self) {
        self.busy = [false; 2];
    }

    pub fn drain(&mut self) -> Result<()> {
        let busy = std::mem::take(&mut self.busy);
        let queues = self.track.queues.iter().zip(busy).filter(|&(_, busy)| busy);
        // SAFETY: the queues are the back end's. Each is waited for, even if one fails.
        let waits = queues.map(|(&queue, _)| unsafe { self.track.engine.backend.wait(queue) });
        let result = waits.reduce(Result::and).unwrap_or(Ok(()));
        self.held = Held::default();
        result
    }
}

impl Drop for Feed<'_> {
    fn drop(&mut self) {
        // Work is left only when an error or a panic is already on its way out.
        let _ = self.drain();
    }
}
