//! Events. Asking about one runs its stream only half of the time.

use crate::abi::*;
use crate::state::{State, Status};
use crate::stream::Work;
use std::ffi::c_uint;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Where an event was once recorded.
pub struct Point {
    pub stream: usize,
    time: OnceLock<Instant>,
}

impl Point {
    pub fn on(stream: usize) -> Arc<Self> {
        Arc::new(Self { stream, time: OnceLock::new() })
    }

    pub fn reach(&self) {
        self.time.set(Instant::now()).unwrap();
    }

    pub fn is_reached(&self) -> bool {
        self.time.get().is_some()
    }
}

pub struct Event {
    context: usize,
    timed: bool,
    point: Option<Arc<Point>>,
}

impl State {
    /// The real driver takes an event that was never recorded as reached, which hides mistakes.
    fn point(&mut self, event: CUevent) -> Status<Arc<Point>> {
        self.fatal.map_or(Ok(()), Err)?;
        let point = self.events.get(&(event as usize)).and_then(|event| event.point.clone());
        self.expect(point, "not a recorded event")
    }
}

export! {
    fn cuEventCreate(state, event: *mut CUevent, flags: c_uint) {
        let (context, handle) = (state.healthy()?, state.new_handle());
        state.require(flags & !CU_EVENT_DISABLE_TIMING == 0, "these flags are not played")?;
        state.events.insert(handle, Event { context, timed: flags == 0, point: None });
        state.ledger.handles += 1;
        *event = handle as CUevent;
        Ok(())
    }

    fn cuEventDestroy_v2(state, event: CUevent) {
        let removed = state.events.remove(&(event as usize));
        state.expect(removed, "no such event").map(|_| state.ledger.handles -= 1)
    }

    fn cuEventRecord(state, event: CUevent, stream: CUstream) {
        let (context, event) = (state.healthy()?, event as usize);
        let ours = state.events.get(&event).is_some_and(|event| event.context == context);
        state.require(ours, "not an event of the current context")?;
        let point = Point::on(state.stream(stream)?);
        state.events.get_mut(&event).unwrap().point = Some(point.clone());
        state.push(stream, Work::Reach(point))
    }

    fn cuStreamWaitEvent(state, stream: CUstream, event: CUevent, flags: c_uint) {
        state.require(flags == 0, "flags must be 0")?;
        let point = state.point(event)?;
        state.push(stream, Work::Await(point))
    }

    fn cuEventQuery(state, event: CUevent) {
        let point = state.point(event)?;
        if state.rng.bool() {
            let _ = state.run_until(point.stream, || point.is_reached());
        }
        point.is_reached().then_some(()).ok_or(CUresult::CUDA_ERROR_NOT_READY)
    }

    fn cuEventElapsedTime(state, millis: *mut f32, start: CUevent, end: CUevent) {
        let [start, end] = [start, end].map(|event| {
            let time = state.point(event)?.time.get().copied();
            let timed = state.events[&(event as usize)].timed;
            state.expect(time.filter(|_| timed), "not a timed event that was reached")
        });
        let (start, end) = (start?, end?);
        *millis = 1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32());
        Ok(())
    }
}
