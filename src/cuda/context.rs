//! A GPU's context, and the guard that binds it for one call.

use super::discover::{Gpu, check_process, driver};
use crate::sys::{Api, CUcontext, CUresult, CUstreamCaptureMode, CallError};
use crate::{Error, Result};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// A call that must not be left out is repeated if it fails. A GPU that fails this many is gone.
const RETRIES: usize = 8;

/// The primary context, which the rest of the process shares, or one that is lent to us.
pub(super) struct Context {
    pub gpu: Gpu,
    pub raw: CUcontext,
    lost: OnceLock<CallError>,
    /// What keeps a lent one alive.
    lender: Option<Box<dyn Send>>,
}

// SAFETY: a context may be current on any number of threads at once.
unsafe impl Send for Context {}
// SAFETY: as above, and the lender is only ever dropped.
unsafe impl Sync for Context {}

/// The driver, with this thread set up to call it. Dropping it leaves the thread as it was.
pub(super) struct Bound<'a> {
    api: &'a Api,
    capture_mode: CUstreamCaptureMode,
    pushed: bool,
    _this_thread: PhantomData<*const ()>,
}

impl Context {
    pub fn retain(gpu: Gpu) -> Result<Self> {
        let (driver, mut raw) = (Bound::relaxed(gpu.driver)?, null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { driver.cuDevicePrimaryCtxRetain(&mut raw, gpu.handle) }?;
        Ok(Self { gpu, raw, lost: OnceLock::new(), lender: None })
    }

    /// A null `raw` stands for this thread's current context.
    ///
    /// # Safety
    /// The context lives until `lender` is dropped.
    pub unsafe fn adopt(mut raw: CUcontext, lender: Box<dyn Send>) -> Result<Self> {
        let (driver, mut handle) = (driver()?, 0);
        // SAFETY: the pointers are to locals, and the rest is the caller's promise.
        unsafe {
            if raw.is_null() {
                driver.cuCtxGetCurrent(&mut raw)?;
            }
            if raw.is_null() {
                return Err(Error::NoContext);
            }
            Bound::to(driver, raw)?.cuCtxGetDevice(&mut handle)?;
        }
        let gpu = Gpu::with_handle(handle)?;
        Ok(Self { gpu, raw, lost: OnceLock::new(), lender: Some(lender) })
    }

    pub fn check(&self) -> Result<()> {
        check_process()?;
        self.lost.get().map_or(Ok(()), |&error| Err(Error::DeviceLost(Some(error))))
    }

    /// Runs `calls` with the context bound. A fatal error is kept, and reported from then on.
    pub fn call<R>(
        &self,
        calls: impl FnOnce(&Bound<'_>) -> std::result::Result<R, CallError>,
    ) -> Result<R> {
        self.check()?;
        self.bind().and_then(|driver| calls(&driver)).map_err(|error| self.report(error))
    }

    /// Gives a resource back, also on a lost context. Nobody is left to hear of a failure.
    pub fn clean_up<R>(&self, calls: impl FnOnce(&Bound<'_>) -> R) {
        if check_process().is_ok()
            && let Some(driver) = (0..RETRIES).find_map(|_| self.bind().ok())
        {
            calls(&driver);
        }
    }

    /// Asks whether work has ended, until there is an answer or the device is given up. It hands
    /// each refusal on the way to `refused`.
    ///
    /// It asks even if the device counts as lost, or cannot be bound: only the driver knows.
    pub fn insist<R>(
        &self,
        ask: impl Fn(&Api) -> std::result::Result<R, CallError>,
        mut refused: impl FnMut(CallError),
    ) -> Result<R> {
        let (_bound, mut retries) = (self.bind(), 0..RETRIES);
        loop {
            match ask(self.gpu.driver) {
                // A capture has begun beside the legacy stream, which cannot be asked until that ends.
                Err(error) if error.status == CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
                // A fatal error has stopped all work. After any other, it may still be running.
                Err(error) if !error.is_fatal() && retries.next().is_some() => {
                    // If it may be the work's own, other queues may have taken its bytes on.
                    if error.status.is_unexplained() {
                        self.lose(error);
                    }
                    refused(error);
                }
                answer => return answer.map_err(|error| self.lose(error)),
            }
        }
    }

    fn report(&self, error: CallError) -> Error {
        match error.status {
            CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => Error::Capturing,
            _ if error.is_fatal() => self.lose(error),
            _ => Error::Driver(error),
        }
    }

    /// Gives the device up.
    fn lose(&self, error: CallError) -> Error {
        Error::DeviceLost(Some(*self.lost.get_or_init(|| error)))
    }

    fn bind(&self) -> std::result::Result<Bound<'_>, CallError> {
        // SAFETY: the context is retained, or its lender is here.
        unsafe { Bound::to(self.gpu.driver, self.raw) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if check_process().is_err() {
            std::mem::forget(self.lender.take());
        } else if self.lender.is_none()
            && let Ok(driver) = Bound::relaxed(self.gpu.driver)
        {
            // SAFETY: this is the reference that `retain` took.
            let _ = unsafe { driver.cuDevicePrimaryCtxRelease_v2(self.gpu.handle) };
        }
    }
}

impl<'a> Bound<'a> {
    /// # Safety
    /// The context outlives the result.
    #[inline]
    pub unsafe fn to(api: &'a Api, context: CUcontext) -> std::result::Result<Self, CallError> {
        let (mut driver, mut current) = (Self::relaxed(api)?, null_mut());
        // SAFETY: the pointer is to a local, and the rest is the caller's promise.
        unsafe {
            driver.cuCtxGetCurrent(&mut current)?;
            if current != context {
                driver.cuCtxPushCurrent_v2(context)?;
                driver.pushed = true;
            }
        }
        Ok(driver)
    }

    /// In relaxed mode, our calls leave other threads' graph captures intact.
    fn relaxed(api: &'a Api) -> std::result::Result<Self, CallError> {
        let mut capture_mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local.
        unsafe { api.cuThreadExchangeStreamCaptureMode(&mut capture_mode) }?;
        Ok(Self { api, capture_mode, pushed: false, _this_thread: PhantomData })
    }
}

impl std::ops::Deref for Bound<'_> {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.api
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes what the same thread did, and the pointers are to our own values.
        // Both calls fail only when the driver is gone.
        unsafe {
            if self.pushed {
                let _ = self.api.cuCtxPopCurrent_v2(&mut null_mut());
            }
            let _ = self.api.cuThreadExchangeStreamCaptureMode(&mut self.capture_mode);
        }
    }
}

/// `None` if the driver does not have the call, so that an older one may stand in.
pub(super) fn present(
    result: std::result::Result<(), CallError>,
) -> Option<std::result::Result<(), CallError>> {
    let absent = [CUresult::CUDA_ERROR_NOT_FOUND, CUresult::CUDA_ERROR_NOT_SUPPORTED];
    Some(result).filter(|result| !result.is_err_and(|error| absent.contains(&error.status)))
}
