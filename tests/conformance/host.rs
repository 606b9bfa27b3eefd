//! Plays another library that uses CUDA in the same process.

use pitchline::sys::{self, CUcontext, CUstream, CUstreamCaptureMode as Mode, Driver};
use pitchline::{Device, DeviceBuilder};
use std::ffi::c_void;
use std::ptr::null_mut;

pub fn driver() -> &'static Driver {
    sys::driver().unwrap()
}

/// Calls a driver function that pitchline has no binding for, and asserts success.
macro_rules! call {
    ($name:ident($($value:expr => $type:ty),*)) => {{
        let function: unsafe extern "system" fn($($type),*) -> u32 = $crate::common::fake::export($crate::host::driver().path(), stringify!($name));
        assert_eq!(function($($value),*), 0, stringify!($name));
    }};
}
pub(crate) use call;

/// Runs `body` with the primary context current, as the CUDA runtime has it.
pub fn in_primary_context(body: impl FnOnce(CUcontext)) {
    let mut context = null_mut();
    // SAFETY: the pointers are to locals, and each step is undone.
    unsafe {
        driver().cuDevicePrimaryCtxRetain(&mut context, 0).unwrap();
        driver().cuCtxPushCurrent_v2(context).unwrap();
        body(context);
        driver().cuCtxPopCurrent_v2(&mut context).unwrap();
        driver().cuDevicePrimaryCtxRelease_v2(0).unwrap();
    }
}

/// Destroys a context.
struct Own(usize);

impl Drop for Own {
    fn drop(&mut self) {
        // SAFETY: this is the function's type, and the context is this value's.
        unsafe { call!(cuCtxDestroy_v2(self.0 as CUcontext => CUcontext)) }
    }
}

/// The first GPU, through a new context.
pub fn in_own_context(builder: DeviceBuilder) -> Device {
    let (driver, mut own) = (driver(), null_mut());
    // SAFETY: this is the function's type, and the context lives as long as its owner.
    unsafe {
        call!(cuCtxCreate_v2(&mut own => *mut CUcontext, 0 => u32, 0 => i32));
        driver.cuCtxPopCurrent_v2(&mut own).unwrap();
        builder.context(own, Own(own as usize)).unwrap()
    }
}

/// A non-blocking stream of the current context.
pub struct RawStream(pub CUstream);

impl RawStream {
    pub fn new() -> Self {
        let mut stream = null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { driver().cuStreamCreate(&mut stream, sys::StreamFlags::NON_BLOCKING.bits()) }
            .unwrap();
        Self(stream)
    }

    /// Captures what `body` submits, in global mode. The result replays that on this stream.
    pub fn capture(&self, body: impl FnOnce()) -> impl Fn() {
        type Graph = *mut c_void;
        let (mut graph, mut instance) = (null_mut(), null_mut());
        // SAFETY: these are the functions' types, and the stream is this value's.
        unsafe {
            call!(cuStreamBeginCapture_v2(self.0 => CUstream, Mode::CU_STREAM_CAPTURE_MODE_GLOBAL => Mode));
            body();
            call!(cuStreamEndCapture(self.0 => CUstream, &mut graph => *mut Graph));
            call!(cuGraphInstantiateWithFlags(&mut instance => *mut Graph, graph => Graph, 0 => u64));
            move || call!(cuGraphLaunch(instance => Graph, self.0 => CUstream))
        }
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // SAFETY: the stream is this value's.
        unsafe {
            driver().cuStreamSynchronize(self.0).unwrap();
            driver().cuStreamDestroy_v2(self.0).unwrap();
        }
    }
}

/// Device memory of the primary context.
pub struct RawMemory(pub u64);

impl RawMemory {
    /// A stream-ordered pool's memory belongs to no context.
    pub fn new(bytes: usize, pooled: bool) -> Self {
        let mut address = 0;
        // SAFETY: this is the function's type, and the pointers are to a local.
        unsafe {
            if pooled {
                let stream = RawStream::new();
                call!(cuMemAllocAsync(&mut address => *mut u64, bytes => usize, stream.0 => CUstream));
            } else {
                driver().cuMemAlloc_v2(&mut address, bytes).unwrap();
            }
        }
        Self(address)
    }
}

impl Drop for RawMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is this value's.
        in_primary_context(|_| unsafe { driver().cuMemFree_v2(self.0) }.unwrap());
    }
}

/// Sets bytes after enough other work that a reader which does not wait finds the old ones.
///
/// # Safety
/// The stream exists, and the range is device memory that nothing else uses meanwhile.
pub unsafe fn set_late(stream: CUstream, address: u64, bytes: usize, value: u8) {
    // SAFETY: the caller's promise.
    let set = |value| unsafe { driver().cuMemsetD8Async(address, value, bytes, stream) }.unwrap();
    (0..200).for_each(|_| set(!value));
    set(value);
}
