//! Streams, whose work runs only when somebody waits.

use crate::abi::*;
use crate::ledger::Ledger;
use crate::state::{State, Status};
use std::collections::VecDeque;
use std::ffi::{c_uint, c_void};

type Work = Box<dyn FnOnce(&mut Ledger) + Send>;

pub struct Stream {
    context: usize,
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
        self.healthy()?;
        let handle = self.stream(stream)?;
        self.streams.get_mut(&handle).unwrap().work.push_back(Box::new(work));
        Ok(())
    }

    pub fn run_all(&mut self) {
        while self.run_one(|_| true) {}
    }

    /// Runs the next piece of work of a random stream among those that `may_run`.
    fn run_one(&mut self, may_run: impl Fn(usize) -> bool) -> bool {
        let ready = self
            .streams
            .iter_mut()
            .filter(|(handle, stream)| may_run(**handle) && !stream.work.is_empty());
        let chosen = self.rng.choice(ready.collect::<Vec<_>>());
        let work = chosen.and_then(|(_, stream)| stream.work.pop_front());
        work.map(|work| work(&mut self.ledger)).is_some()
    }
}

export! {
    fn cuStreamCreate(state, stream: *mut CUstream, flags: c_uint) {
        let context = state.healthy()?;
        state.require(flags == CU_STREAM_NON_BLOCKING, "a guest uses non-blocking streams")?;
        let handle = state.new_handle();
        state.streams.insert(handle, Stream { context, work: VecDeque::new() });
        state.ledger.handles += 1;
        *stream = handle as CUstream;
        Ok(())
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
        while !state.streams[&awaited].work.is_empty() {
            let others_too = state.rng.u8(..4) == 0;
            state.run_one(|handle| others_too || handle == awaited);
        }
        Ok(())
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
