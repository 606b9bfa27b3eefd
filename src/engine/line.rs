//! A stream's line of work.
//!
//! Work that the device can do alone is issued to its queues at once. Any other is deferred to the
//! line's thread, and so is all that must follow it while it is there. Where the user submits to the
//! same queue, nothing can be deferred, and the caller does such work in place.

use super::feed::{Beacon, Feed};
use super::lent::Lent;
use super::track::Track;
use super::{Block, Engine, Fence, Work};
use crate::order::{Access, Cargo, Flight, Id, Needs};
use crate::plan::{INLINE_TRAFFIC, QUEUED_CALLS};
use crate::pool::Room;
use crate::shutdown::Ending;
use crate::strided::LINGER;
use crate::{Error, Result, lock};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

pub(crate) struct Line {
    stream: u64,
    pub(super) track: Arc<Track>,
    state: Mutex<State>,
    /// The first failure on its thread that has not been asked for.
    failure: Arc<Mutex<Option<Error>>>,
    /// Its queue is another on each thread, so queue order says nothing about its flights.
    pub(super) shifting: bool,
}

#[derive(Default)]
struct State {
    flights: u64,
    last: Option<Fence>,
    /// Issued flights that may not have landed, with their driver calls, and the sum of those.
    backlog: VecDeque<(Fence, usize)>,
    calls: usize,
    thread: Option<(Sender<Job>, Ending)>,
    /// What keeps the user's queue alive.
    lender: Option<Box<dyn Send>>,
}

struct Job {
    work: Work,
    needs: Needs<Beacon>,
    fence: Fence,
    track: Arc<Track>,
}

impl Line {
    /// # Safety
    /// `lent` is a queue of the engine's back end, which lives until its lender is dropped.
    pub unsafe fn new(
        engine: &Engine,
        priority: u8,
        dma_only: bool,
        lent: Option<Lent>,
    ) -> Result<Self> {
        static STREAMS: AtomicU64 = AtomicU64::new(1);
        engine.backend.check()?;
        let means = engine.means.restricted(dma_only);
        // Loading them in the middle of a submission could wait for the whole GPU.
        if means.kernels {
            engine.backend.load_kernels()?;
        }
        let track = Track::around(engine, means, priority, lent.as_ref().map(|it| it.queue))?;
        Ok(Self {
            stream: STREAMS.fetch_add(1, Relaxed),
            track: Arc::new(track),
            shifting: lent.as_ref().is_some_and(|it| it.shifting),
            state: Mutex::new(State { lender: lent.and_then(|it| it.lender), ..State::default() }),
            failure: Arc::default(),
        })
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
        work: Work,
        operands: &[(&Block, Access)],
        after: Option<&Fence>,
    ) -> Result<Fence> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_as(self.track.lent, work, operands, after) }
    }

    /// If `shared`, the work is on the queue or done when this returns.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    pub(super) unsafe fn submit_as(
        &self,
        shared: bool,
        mut work: Work,
        operands: &[(&Block, Access)],
        after: Option<&Fence>,
    ) -> Result<Fence> {
        let mut needs = Needs::new();
        after.into_iter().for_each(|fence| needs.follow(fence));
        if !self.gather(operands, &mut needs)? {
            // SAFETY: the caller's promise.
            return unsafe { self.in_place(&work, &needs, operands) };
        }
        // Declared first, so that after an error it drains the queues without the lock.
        let mut feed = Feed::new(&self.track, Room::AsIs);
        let mut state = lock(&self.state);
        state.last.iter().for_each(|last| needs.follow(last));
        // SAFETY: the caller's promise, and the needs are those of every operand.
        let fence =
            match unsafe { self.start(shared, &mut work, &mut needs, &mut feed, &mut state) }? {
                Some(fence) => fence,
                None if shared => {
                    drop(state);
                    drop(feed);
                    // SAFETY: the caller's promise.
                    return unsafe { self.in_place(&work, &needs, operands) };
                }
                None => self.defer(work, needs, &mut state)?,
            };
        feed.release();
        operands.iter().for_each(|(block, access)| block.note(*access, &fence));
        state.last = Some(fence.clone());
        Ok(fence)
    }

    /// Checks the line, and adds what is in the way of `operands`. Returns false in a forked child,
    /// which has none of the threads and may not take the locks, and so must work in place.
    pub(super) fn gather(
        &self,
        operands: &[(&Block, Access)],
        needs: &mut Needs<Beacon>,
    ) -> Result<bool> {
        let engine = self.engine();
        engine.backend.check()?;
        if self.track.lent {
            // SAFETY: the promise of `new`'s caller.
            unsafe { engine.backend.check_queue(self.queue()) }?;
        }
        let mut engines = operands.iter().map(|(block, _)| block.engine()).chain([engine]);
        if engines.any(|engine| engine.birth.is_inherited()) {
            self.add_last(needs);
            return Ok(false);
        }
        operands.iter().try_for_each(|(block, access)| block.add_needs(*access, needs))?;
        Ok(true)
    }

    pub(super) fn add_last(&self, needs: &mut Needs<Beacon>) {
        if !self.engine().birth.is_inherited() {
            lock(&self.state).last.iter().for_each(|last| needs.follow(last));
        }
    }

    /// What its queue must await for `needs`, or `None` if only the host can wait for them.
    pub(super) fn signals(&self, needs: &Needs<Beacon>) -> Result<Option<Vec<Arc<Beacon>>>> {
        let signals = needs.signals(if self.shifting { 0 } else { self.stream })?;
        Ok(signals.filter(|all| all.iter().all(|it| it.mark.engine.is_akin_to(self.engine()))))
    }

    /// Waits for all that is in the way, and does the work on this thread.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit), until it returns.
    pub(super) unsafe fn in_place(
        &self,
        work: &Work,
        needs: &Needs<Beacon>,
        operands: &[(&Block, Access)],
    ) -> Result<Fence> {
        needs.wait()?;
        operands.iter().try_for_each(|(block, access)| block.settle(*access))?;
        self.drain()?;
        // SAFETY: the caller's promise, and nothing is in the way.
        unsafe { work.run(&self.track) }?;
        operands.iter().try_for_each(|(block, access)| block.finish(*access))?;
        Ok(Flight::finished())
    }

    /// Does or issues what it can. Unless that is all, `work` and `needs` are now the rest's.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit), once `needs` have landed.
    unsafe fn start(
        &self,
        shared: bool,
        work: &mut Work,
        needs: &mut Needs<Beacon>,
        feed: &mut Feed<'_>,
        state: &mut State,
    ) -> Result<Option<Fence>> {
        let Some(signals) = self.signals(needs)?.filter(|_| !work.crosses()) else {
            return Ok(None);
        };
        if self.track.means.host {
            let at_once = signals.is_empty() && work.traffic() <= INLINE_TRAFFIC;
            // SAFETY: the caller's promise, and nothing is in the way.
            return at_once
                .then(|| unsafe { work.run(&self.track) }.map(|()| Flight::finished()))
                .transpose();
        }
        // Work that cannot be deferred may as well block in the driver.
        let room = state.room().max(if shared { QUEUED_CALLS } else { 0 });
        (feed.room, feed.awaits) = (room, signals);
        // SAFETY: the caller's promise. The feed awaits other streams, and its queue follows ours.
        let all = room > 0 && unsafe { work.feed(feed) }?;
        if !all && !feed.is_busy() {
            return Ok(None);
        }
        let fence = Flight::issued(self.next_id(state), feed.beacon(&self.track)?);
        let weight = work.bytes() / (self.track.means.queued_bytes / QUEUED_CALLS);
        let calls = (room - feed.room).max(weight).max(1);
        state.backlog.push_back((fence.clone(), calls));
        state.calls += calls;
        needs.follow(&fence);
        if shared {
            state.last = Some(fence.clone());
        }
        Ok(all.then_some(fence))
    }

    fn next_id(&self, state: &mut State) -> Id {
        state.flights += 1;
        Id { stream: self.stream, number: state.flights }
    }

    fn defer(&self, work: Work, needs: Needs<Beacon>, state: &mut State) -> Result<Fence> {
        let fence = Flight::deferred(self.next_id(state));
        let (thread, _) = match &state.thread {
            Some(thread) => thread,
            None => state.thread.insert(self.spawn()?),
        };
        let job = Job { work, needs, fence: fence.clone(), track: self.track.clone() };
        thread.send(job).map_err(|error| Error::Thread(error.to_string()))?;
        Ok(fence)
    }

    /// The thread ends when the line is gone and its jobs are done.
    fn spawn(&self) -> Result<(Sender<Job>, Ending)> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let (reactor, failure) = (self.engine().reactor.clone(), self.failure.clone());
        let serve = move || {
            while let Some(Job { work, needs, fence, track }) = next_job(&jobs) {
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
        let thread = Ending::spawn("pitchline-line".into(), serve);
        thread.map(|thread| (sender, thread)).map_err(|error| Error::Thread(error.to_string()))
    }

    /// Waits for all that has been submitted.
    pub fn synchronize(&self) -> Result<()> {
        if self.engine().birth.is_inherited() {
            return self.engine().backend.check();
        }
        if self.track.lent {
            // SAFETY: it touches no memory, and the backlog keeps the fence.
            unsafe { self.submit(Work::Nothing, &[], None) }?;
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

/// Stays awake for a moment, since waking takes longer than many copies.
fn next_job(jobs: &Receiver<Job>) -> Option<Job> {
    let start = Instant::now();
    loop {
        match jobs.try_recv() {
            Err(TryRecvError::Empty) if start.elapsed() < LINGER => std::thread::yield_now(),
            found => return found.or_else(|_| jobs.recv()).ok(),
        }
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
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(reactor) = self.track.engine.reactor() else {
            // A thread that is gone may have been changing it.
            return std::mem::forget(std::mem::take(state));
        };
        if let Some(last) = &state.last
            && let Some(lender) = state.lender.take_if(|_| last.is_flying())
        {
            reactor.hold(last, lender, Cargo::Foreign);
        }
    }
}
