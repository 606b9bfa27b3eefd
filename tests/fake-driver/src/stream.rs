//! Streams, whose work runs only when somebody waits.

use crate::abi::*;
use crate::event::Point;
use crate::ledger::Ledger;
use crate::state::{STALLED, State, Status};
use std::collections::VecDeque;
use std::ffi::{c_int, c_uint};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// With more work than this in a stream, the real driver blocks its caller.
const QUEUE_DEPTH: usize = 1024;

pub type Task = Arc<dyn Fn(&mut Ledger) + Send + Sync>;

pub enum Work {
    Run(Task),
    Reach(Arc<Point>),
    Await(Arc<Point>),
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    context: usize,
    role: Role,
    pub stalled: bool,
    pub work: VecDeque<Work>,
}

impl Stream {
    fn new(context: usize, role: Role) -> Self {
        Self { context, role, stalled: false, work: VecDeque::new() }
    }
}

impl State {
    /// The handle of a stream of the current context. A default one is made when it is first named.
    pub fn stream(&mut self, stream: CUstream) -> Status<usize> {
        let (mut handle, context) = (stream as usize, self.current()?);
        if handle <= 2 {
            static THREADS: AtomicUsize = AtomicUsize::new(2);
            thread_local!(static THREAD: usize = THREADS.fetch_add(1, Relaxed));
            let (number, role) = if handle == 2 {
                (THREAD.with(|&it| it), Role::Blocking)
            } else {
                (1, Role::Legacy)
            };
            handle = context << 32 | number;
            self.streams.entry(handle).or_insert_with(|| Stream::new(context, role));
        }
        let ours = self.streams.get(&handle).is_some_and(|stream| stream.context == context);
        self.require(ours, "not a stream of the current context").map(|()| handle)
    }

    /// The streams whose work so far goes before this one's next: the legacy one and blocking ones
    /// follow each other.
    pub fn implied(&self, handle: usize) -> Vec<usize> {
        let Stream { context, role, .. } = self.streams[&handle];
        let before = match role {
            Role::Legacy => Role::Blocking,
            Role::Blocking => Role::Legacy,
            Role::NonBlocking => return Vec::new(),
        };
        let streams =
            self.streams.iter().filter(|(_, it)| (it.context, it.role) == (context, before));
        streams.map(|(&handle, _)| handle).collect()
    }

    pub fn enqueue(
        &mut self,
        stream: CUstream,
        work: impl Fn(&mut Ledger) + Send + Sync + 'static,
    ) -> Status {
        self.ledger.peer_work += usize::from(self.uses_peer);
        let lost = self.uses_peer && self.config.peers == 2;
        self.push(stream, Work::Run(if lost { Arc::new(|_| ()) } else { Arc::new(work) }))
    }

    pub fn push(&mut self, stream: CUstream, work: Work) -> Status {
        self.healthy()?;
        let handle = self.stream(stream)?;
        let captures = self.captures(handle).ok();
        if self.expect(captures, "the legacy stream would break a capture")? {
            return self.record(work);
        }
        for before in self.implied(handle) {
            let point = Point::on(before);
            self.streams.get_mut(&before).unwrap().work.push_back(Work::Reach(point.clone()));
            self.streams.get_mut(&handle).unwrap().work.push_back(Work::Await(point));
        }
        let stream = self.streams.get_mut(&handle).unwrap();
        stream.stalled |= std::mem::take(&mut self.stall_next);
        stream.work.push_back(work);
        let blocks = stream.stalled && stream.work.len() > QUEUE_DEPTH;
        self.require(!blocks, "the call would block behind a stalled stream")
    }

    pub fn run_all(&mut self) -> Status {
        let busy = self.streams.iter().filter(|(_, stream)| !stream.work.is_empty());
        let mut busy: Vec<_> = busy.map(|(&handle, _)| handle).collect();
        self.rng.shuffle(&mut busy);
        busy.into_iter().try_for_each(|stream| self.run_until(stream, || false))
    }

    /// Runs a stream until it is empty or `enough`, and now and then some work of another.
    pub fn run_until(&mut self, stream: usize, enough: impl Fn() -> bool) -> Status {
        while !enough() && self.streams.get(&stream).is_some_and(|it| !it.work.is_empty()) {
            if self.rng.u8(..4) == 0 {
                let other = self.rng.choice(self.streams.keys()).copied().unwrap_or(stream);
                let _ = self.step(other);
            } else {
                self.step(stream)?;
            }
        }
        Ok(())
    }

    /// Runs the stream's next piece of work, or one of what that is waiting for.
    fn step(&mut self, handle: usize) -> Status {
        let stream = self.streams.get_mut(&handle).filter(|it| !it.stalled).ok_or(STALLED)?;
        match stream.work.front() {
            Some(Work::Await(point)) if !point.is_reached() => {
                let other = point.stream;
                return self.step(other);
            }
            _ => {}
        }
        match stream.work.pop_front() {
            Some(Work::Run(task)) => task(&mut self.ledger),
            Some(Work::Reach(point)) => point.reach(),
            _ => {}
        }
        Ok(())
    }

    fn create_stream(&mut self, flags: c_uint, priority: c_int) -> Status<CUstream> {
        let context = self.healthy()?;
        let role = if flags == CU_STREAM_NON_BLOCKING { Role::NonBlocking } else { Role::Blocking };
        let handle = self.new_handle();
        self.streams.insert(handle, Stream::new(context, role));
        self.ledger.handles += 1;
        self.ledger.priority = self.ledger.priority.min(priority);
        Ok(handle as CUstream)
    }
}

export! {
    fn cuStreamCreate(state, stream: *mut CUstream, flags: c_uint) {
        state.create_stream(flags, 0).map(|new| *stream = new)
    }

    fn cuStreamCreateWithPriority(state, stream: *mut CUstream, flags: c_uint, priority: c_int) {
        state.require(flags == CU_STREAM_NON_BLOCKING, "a guest uses non-blocking streams")?;
        state.create_stream(flags, priority).map(|new| *stream = new)
    }

    fn cuStreamDestroy_v2(state, stream: CUstream) {
        let handle = state.stream(stream)?;
        let idle = state.streams.remove(&handle).unwrap().work.is_empty();
        state.ledger.handles -= 1;
        state.require(idle, "work is still queued")
    }

    fn cuStreamSynchronize(state, stream: CUstream) {
        state.fatal.map_or(Ok(()), Err)?;
        let awaited = if stream as usize <= 2 { state.stream(stream)? } else { stream as usize };
        state.require(state.streams.contains_key(&awaited), "no such stream")?;
        state.require(state.captures(awaited) == Ok(false), "waiting would break a capture")?;
        state.run_until(awaited, || false)
    }

    fn cuStreamGetCtx(state, stream: CUstream, context: *mut CUcontext) {
        let found = state.streams.get(&(stream as usize)).map(|stream| stream.context);
        state.expect(found, "no such stream").map(|found| *context = found as CUcontext)
    }
}
