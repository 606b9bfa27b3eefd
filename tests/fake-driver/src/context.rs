//! Contexts, and what each thread has current.

use crate::abi::*;
use crate::state::{State, Status};
use std::cell::Cell;
use std::ffi::c_uint;

// None of these has a destructor, so they still work while a thread exits.
thread_local! {
    static STACK: Cell<([usize; 8], usize)> = const { Cell::new(([0; 8], 0)) };
    static MODE: Cell<CUstreamCaptureMode> = const { Cell::new(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

pub fn is_relaxed() -> bool {
    MODE.get() == CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
}

fn top() -> Option<usize> {
    let (stack, depth) = STACK.get();
    stack[..depth].last().copied()
}

fn push(context: usize) {
    let (mut stack, depth) = STACK.get();
    stack[depth] = context;
    STACK.set((stack, depth + 1));
}

fn primary(device: CUdevice) -> usize {
    device as usize + 1
}

impl State {
    /// The current context, which there must be, whatever has happened to it.
    pub fn current(&mut self) -> Status<usize> {
        let live = top().filter(|context| self.contexts.contains_key(context));
        self.expect(live, "no context is current").map_err(|_| CUresult::CUDA_ERROR_INVALID_CONTEXT)
    }

    /// The current context, for new work.
    pub fn healthy(&mut self) -> Status<usize> {
        let context = self.current()?;
        self.fatal.map_or(Ok(context), Err)
    }

    fn retain(&mut self, context: usize, device: CUdevice) -> CUcontext {
        self.devices.insert(context, device);
        *self.contexts.entry(context).or_default() += 1;
        self.ledger.handles += 1;
        context as CUcontext
    }

    fn release(&mut self, context: usize) -> Status {
        let references = self.contexts.remove(&context);
        let left = self.expect(references, "released too often")? - 1;
        self.contexts.extend((left > 0).then_some((context, left)));
        self.peers.retain(|&(near, far)| left > 0 || (near != context && far != context));
        self.ledger.handles -= 1;
        Ok(())
    }
}

export! {
    fn cuDevicePrimaryCtxRetain(state, context: *mut CUcontext, device: CUdevice) {
        state.check_device(device)?;
        if state.config.unavailable >> device & 1 == 1 {
            return Err(CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE);
        }
        *context = state.retain(primary(device), device);
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(state, device: CUdevice) {
        state.release(primary(device))
    }

    fn cuCtxCreate_v2(state, context: *mut CUcontext, _flags: c_uint, device: CUdevice) {
        state.check_device(device)?;
        let handle = state.new_handle();
        *context = state.retain(handle, device);
        push(handle);
        Ok(())
    }

    fn cuCtxDestroy_v2(state, context: CUcontext) {
        state.release(context as usize)
    }

    fn cuCtxGetCurrent(_state, context: *mut CUcontext) {
        *context = top().unwrap_or(0) as CUcontext;
        Ok(())
    }

    fn cuCtxGetDevice(state, device: *mut CUdevice) {
        state.current().map(|context| *device = state.devices[&context])
    }

    fn cuCtxPushCurrent_v2(state, context: CUcontext) {
        state.require(state.contexts.contains_key(&(context as usize)), "no such context")?;
        push(context as usize);
        Ok(())
    }

    fn cuCtxPopCurrent_v2(state, context: *mut CUcontext) {
        *context = state.expect(top(), "nothing to pop")? as CUcontext;
        let (stack, depth) = STACK.get();
        STACK.set((stack, depth - 1));
        Ok(())
    }

    fn cuThreadExchangeStreamCaptureMode(_state, mode: *mut CUstreamCaptureMode) {
        *mode = MODE.replace(*mode);
        Ok(())
    }
}
