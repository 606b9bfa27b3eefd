//! Streams, whose work runs only when somebody waits.

use crate::abi::*;
use crate::event::Point;
use crate::ledger::Ledger;
use crate::state::{STALLED, State, Status};
use std::collections::VecDeque;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;

/// With more work than this in a stream, the real driver blocks its caller.
const QUEUE_DEPTH: usize = 1024;

pub enum Work {
    Run(Box<dyn FnOnce(&mut Ledger) + Send>),
    Await(Arc<Point>),
}

pub struct Stream {
    context: usize,
    pub stalled: bool,
    pub work: VecDeque<Work>,
}

impl State {
    fn stream(&mut self, stream: CUstream) -> Status<usize> {
        let (handle, context) = (stream as usize, self.current()?);
        let ours = self.streams.get(&handle).is_some_and(|stream| stream.context == context);
        self.require(ours, "not a stream of the current context").map(|()| handle)
    }

    pub fn enqueue(
        &mut self,
        stream: CUstream,
        work: impl FnOnce(&mut Ledger) + Send + 'static,
    ) -> Status {
        self.ledger.peer_work += usize::from(self.uses_peer);
        let lost = self.uses_peer && self.config.peers == 2;
        self.push(stream, Work::Run(if lost { Box::new(|_| ()) } else { Box::new(work) }))
    }

    pub fn push(&mut self, stream: CUstream, work: Work) -> Status {
        self.healthy()?;
        let handle = self.stream(stream)?;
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
        if let Some(Work::Run(work)) = stream.work.pop_front() {
            work(&mut self.ledger);
        }
        Ok(())
    }

    fn create_stream(&mut self, flags: c_uint, priority: c_int) -> Status<CUstream> {
        let context = self.healthy()?;
        self.require(flags == CU_STREAM_NON_BLOCKING, "a guest uses non-blocking streams")?;
        let handle = self.new_handle();
        self.streams.insert(handle, Stream { context, stalled: false, work: VecDeque::new() });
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
        let awaited = stream as usize;
        state.require(state.streams.contains_key(&awaited), "no such stream")?;
        state.run_until(awaited, || false)
    }

    fn cuStreamBeginCapture_v2(state, stream: CUstream, mode: CUstreamCaptureMode) {
        state.stream(stream)?;
        state.require(mode == CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL, "only global mode is played")?;
        state.capture = Some(true);
        Ok(())
    }

    fn cuStreamEndCapture(state, _stream: CUstream, graph: *mut *mut c_void) {
        *graph = std::ptr::null_mut();
        let capture = state.capture.take();
        let valid = state.expect(capture, "nothing is being captured")?;
        valid.then_some(()).ok_or(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    }
}
