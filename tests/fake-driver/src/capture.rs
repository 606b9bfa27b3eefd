//! One global-mode capture at a time, and the graphs that come of it.

use crate::abi::*;
use crate::state::{State, Status};
use crate::stream::{Task, Work};
use std::ffi::c_ulonglong;

type Graph = Vec<Task>;

pub struct Capture {
    stream: usize,
    pub valid: bool,
    graph: Graph,
}

impl State {
    /// Whether a stream captures. The legacy one cannot be used while a blocking one does.
    pub fn captures(&self, stream: usize) -> Status<bool> {
        let Some(capture) = &self.capture else { return Ok(false) };
        let implicit = self.implied(stream).contains(&capture.stream);
        if implicit {
            Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        } else {
            Ok(capture.stream == stream)
        }
    }

    pub fn record(&mut self, work: Work) -> Status {
        let task = if let Work::Run(task) = work { Some(task) } else { None };
        let task = self.expect(task, "a capture may hold only copies and launches")?;
        self.capture.as_mut().unwrap().graph.push(task);
        Ok(())
    }
}

export! {
    fn cuStreamBeginCapture_v2(state, stream: CUstream, mode: CUstreamCaptureMode) {
        let stream = state.stream(stream)?;
        state.require(mode == CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL, "only global mode is played")?;
        state.capture = Some(Capture { stream, valid: true, graph: Vec::new() });
        Ok(())
    }

    fn cuStreamIsCapturing(state, stream: CUstream, status: *mut CUstreamCaptureStatus) {
        let stream = state.stream(stream)?;
        state.captures(stream).map(|active| *status = CUstreamCaptureStatus(active.into()))
    }

    fn cuStreamEndCapture(state, _stream: CUstream, graph: *mut *mut Graph) {
        let capture = state.capture.take();
        let capture = state.expect(capture, "nothing is being captured")?;
        capture.valid.then_some(()).ok_or(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)?;
        *graph = Box::into_raw(capture.graph.into());
        Ok(())
    }

    fn cuGraphInstantiateWithFlags(_state, instance: *mut *mut Graph, graph: *mut Graph, _flags: c_ulonglong) {
        *instance = Box::into_raw((*graph).clone().into());
        Ok(())
    }

    fn cuGraphLaunch(state, instance: *mut Graph, stream: CUstream) {
        (*instance).iter().try_for_each(|task| state.push(stream, Work::Run(task.clone())))
    }
}
