//! A stream's line of work.
//!
//! Work that the device can do alone is issued to its queues at once. Any other is deferred to the
//! line's thread, and so is all that must follow it while it is there.

use super::feed::{Beacon, Feed};
use super::track::Track;
use super::{Block, Engine, Fence, Work};
use crate::order::{Access, Flight, Id, Needs};
use crate::plan::{INLINE_BYTES, QUEUED_CALLS};
use crate::pool::Room;
use crate::{Error, Result, lock};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) struct Line {
    stream: u64,
    track: Arc<Track>,
    state: Mutex<State>,
    /// The first failure on its thread that has not been asked for.
    failure: Arc<Mutex<Option<Error>>>,
}

#[derive(Default)]
struct State {
    flights: u64,
    last: Option<Fence>,
    /// Issued flights that may not have landed, with their driver calls, and the sum of those.
    backlog: VecDeque<(Fence, usize)>,
    calls: usize,
    thread: Option<Sender<Job>>,
}

struct Job {
    work: Work,
    needs: Needs<Beacon>,
    fence: Fence,
    track: Arc<Track>,
}

impl Line {
    pub fn new(engine: &Engine, priority: u8, dma_only: bool) -> Result<Self> {
        static STREAMS: AtomicU64 = AtomicU64::new(1);
        engine.backend.check()?;
        let means = engine.means.restricted(dma_only);
        // Loading them in the middle of a submission could wait for the whole GPU.
        if means.kernels {
            engine.backend.load_kernels()?;
        }
        let (track, (state, failure)) = (Track::new(engine, means, priority)?, Default::default());
        Ok(Self { stream: STREAMS.fetch_add(1, Relaxed), track: Arc::new(track), state, failure })
    }

    pub fn engine(&self) -> &Engine {
        &self.track.engine
    }

    /// Starts `work` after all that is in its way, and after `after`. If this fails, nothing is
    /// under way.
    ///
    /// # Safety
    /// As for `Engine::copy`, until the fence lands. Blocks among `operands` see to that themselves;
    /// those that are written are the caller's exclusively. Someone keeps the fence until then.
    pub unsafe fn submit(
        &self,
        mut work: Work,
        operands: &[(&Block, Access)],
        after: Option<&Fence>,
    ) -> Result<Fence> {
        let engine = self.engine();
        engine.backend.check()?;
        let mut needs = Needs::new();
        after.into_iter().for_each(|fence| needs.follow(fence));
        let mut engines = operands.iter().map(|(block, _)| block.engine()).chain([engine]);
        if engines.any(|engine| engine.birth.is_inherited()) {
            // A forked child has none of the threads, and may not take the locks.
            if !engine.birth.is_inherited() {
                lock(&self.state).last.iter().for_each(|last| needs.follow(last));
            }
            needs.wait()?;
            operands.iter().try_for_each(|(block, access)| block.settle(*access))?;
            // SAFETY: the caller's promise, and nothing is in the way.
            return unsafe { work.run(&self.track) }.map(|()| Flight::finished());
        }
        operands.iter().try_for_each(|(block, access)| block.add_needs(*access, &mut needs))?;

        // Declared first, so that after an error it drains the queues without the lock.
        let mut feed = Feed::new(&self.track, Room::AsIs);
        let mut state = lock(&self.state);
        state.last.iter().for_each(|last| needs.follow(last));
        // SAFETY: the caller's promise, and the needs are those of every operand.
        let fence = match unsafe { self.start(&mut work, &mut needs, &mut feed, &mut state) }? {
            Some(fence) => fence,
            None => self.defer(work, needs, &mut state)?,
        };
        feed.release();
        operands.iter().for_each(|(block, access)| block.note(*access, &fence));
        state.last = Some(fence.clone());
        Ok(fence)
    }

    /// Does or issues what it can. Unless that is all, `work` and `needs` are now the rest's.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit), once `needs` have landed.
    unsafe fn start(
        &self,
        work: &mut Work,
        needs: &mut Needs<Beacon>,
        feed: &mut Feed<'_>,
        state: &mut State,
    ) -> Result<Option<Fence>> {
        let Some(signals) = needs.signals(self.stream)?.filter(|_| !work.crosses()) else {
            return Ok(None);
        };
        if self.track.means.host {
            let at_once = signals.is_empty() && work.bytes() <= INLINE_BYTES;
            // SAFETY: the caller's promise, and nothing is in the way.
            return at_once
                .then(|| unsafe { work.run(&self.track) }.map(|()| Flight::finished()))
                .transpose();
        }
        let room = state.room();
        (feed.room, feed.awaits) = (room, signals);
        // SAFETY: the caller's promise. The feed awaits other streams, and its queue follows ours.
        let all = room > 0 && unsafe { work.feed(feed) }?;
        if !all && !feed.is_busy() {
            return Ok(None);
        }
        let fence = Flight::issued(self.next_id(state), feed.beacon(&self.track)?);
        let calls = (room - feed.room).max(1);
        state.backlog.push_back((fence.clone(), calls));
        state.calls += calls;
        needs.follow(&fence);
        Ok(all.then_some(fence))
    }

    fn next_id(&self, state: &mut State) -> Id {
        state.flights += 1;
        Id { stream: self.stream, number: state.flights }
    }

    fn defer(&self, work: Work, needs: Needs<Beacon>, state: &mut State) -> Result<Fence> {
        let fence = Flight::deferred(self.next_id(state));
        let thread = match &state.thread {
            Some(thread) => thread,
            None => state.thread.insert(self.spawn()?),
        };
        let job = Job { work, needs, fence: fence.clone(), track: self.track.clone() };
        thread.send(job).map_err(|error| Error::Thread(error.to_string()))?;
        Ok(fence)
    }

    /// The thread ends when the line is gone and its jobs are done.
    fn spawn(&self) -> Result<Sender<Job>> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let (reactor, failure) = (self.engine().reactor.clone(), self.failure.clone());
        let serve = move || {
            for Job { work, needs, fence, track } in jobs {
                // SAFETY: the promise of `submit`'s caller, and nothing is in the way any more.
                let run = || needs.wait().and_then(|()| unsafe { work.run(&track) });
                let panicked = |_| Err(Error::Thread("it panicked".into()));
                let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(panicked);
                drop((work, needs, track));
                if let Err(error) = &outcome {
                    lock(&failure).get_or_insert_with(|| error.clone());
                }
                let _ = fence.land(outcome);
                reactor.poke();
            }
        };
        let thread = std::thread::Builder::new().name("pitchline-line".into()).spawn(serve);
        thread.map(|_| sender).map_err(|error| Error::Thread(error.to_string()))
    }

    /// Waits for all that has been submitted.
    pub fn synchronize(&self) -> Result<()> {
        if self.engine().birth.is_inherited() {
            return self.engine().backend.check();
        }
        let state = lock(&self.state);
        let issued = state.backlog.iter().map(|(fence, _)| fence);
        let fences: Vec<_> = issued.chain(&state.last).cloned().collect();
        drop(state);
        // An issued flight fails only with its device, and the thread notes its own failures.
        fences.iter().rev().for_each(|fence| drop(fence.wait()));
        lock(&self.failure).take().map_or_else(|| self.engine().backend.check(), Err)
    }
}

impl State {
    /// How many more calls the queues take without blocking.
    fn room(&mut self) -> usize {
        while let Some((fence, calls)) = self.backlog.front() {
            let crowded = self.calls > QUEUED_CALLS / 2;
            if !(fence.has_succeeded() || (crowded && fence.poll().is_some())) {
                break;
            }
            self.calls -= calls;
            self.backlog.pop_front();
        }
        QUEUED_CALLS.saturating_sub(self.calls)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.engine().birth.is_inherited() {
            // A thread that is gone may have been changing it.
            let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
            std::mem::forget(std::mem::take(state));
        }
    }
}
