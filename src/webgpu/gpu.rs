//! A wgpu device: submitting to it and waiting for it, with its errors as values.

use super::kernel::Kernel;
use super::memory::{Memories, Spot};
use crate::fork::Birth;
use crate::{DeviceInfo, Error, Result};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use wgpu::wgc::device::{Device as CoreDevice, queue::Queue as CoreQueue};
use wgpu::wgc::resource::ParentDevice;
use wgpu::wgt::PollType;
use wgpu::{Backend, BufferTransition, BufferUses, ErrorFilter};

/// A wait spins this long. After that it sleeps in the driver, for so long at a time, since it keeps
/// others from freeing buffers meanwhile.
const WAIT: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(1));

pub(super) struct Gpu {
    /// First, so that they go before the device.
    pub memories: Memories,
    kernel: OnceLock<Kernel>,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// These tell of a lost device, where the public calls stay silent or panic.
    core: (Arc<CoreDevice>, Arc<CoreQueue>),
    pub info: DeviceInfo,
    pub limits: wgpu::Limits,
    pub birth: Birth,
    pub software: bool,
    /// A submission that is known to be done.
    done: AtomicU64,
}

/// The commands of one submission.
pub(super) struct Commands<'a> {
    pub gpu: &'a Gpu,
    pub encoder: wgpu::CommandEncoder,
    /// The buffers that they write, and that the host may read.
    for_host: Vec<wgpu::Buffer>,
}

impl Commands<'_> {
    pub fn wrote(&mut self, spot: &Spot) {
        if spot.mapped && self.for_host.last() != Some(&spot.buffer) {
            self.for_host.push(spot.buffer.clone());
        }
    }
}

impl Gpu {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, info: DeviceInfo) -> Result<Self> {
        let (queue, limits) = (queue.clone(), device.limits());
        let native = matches!(
            device.adapter_info().backend,
            Backend::Vulkan | Backend::Metal | Backend::Dx12
        );
        let core = device.as_core().zip(queue.as_core()).filter(|_| native);
        let core = core.ok_or_else(|| {
            Error::Wgpu("the device is not Vulkan's, Metal's or DirectX 12's".into())
        })?;
        if !Arc::ptr_eq(&core.0, core.1.device()) {
            return Err(Error::Wgpu("the queue belongs to another device".into()));
        }
        Kernel::check_limits(&limits)?;
        let software = device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let (memories, kernel, done) = Default::default();
        let gpu = Self {
            memories,
            kernel,
            device: device.clone(),
            queue,
            core,
            info,
            limits,
            birth: Birth::now(),
            software,
            done,
        };
        // When memory has run out, copies still need one.
        gpu.with_bounce(|_| Ok(()))?;
        Ok(gpu)
    }

    pub fn check(&self) -> Result<()> {
        if self.birth.is_inherited() {
            Err(Error::Forked)
        } else if self.core.0.is_valid() {
            Ok(())
        } else {
            Err(Error::DeviceLost(None))
        }
    }

    pub fn kernel(&self) -> Result<&Kernel> {
        self.check()?;
        match self.kernel.get() {
            Some(kernel) => Ok(kernel),
            None => {
                self.call(|| Kernel::new(&self.device)).map(|new| self.kernel.get_or_init(|| new))
            }
        }
    }

    /// Runs calls of wgpu, whose errors would otherwise go to the user's handler, or panic.
    pub fn attempt<R>(&self, calls: impl FnOnce() -> R) -> (R, Option<wgpu::Error>) {
        let filters = [ErrorFilter::Validation, ErrorFilter::OutOfMemory, ErrorFilter::Internal];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = calls();
        let errors = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop()));
        (result, errors.reduce(|first, _| first))
    }

    pub fn call<R>(&self, calls: impl FnOnce() -> R) -> Result<R> {
        let (result, error) = self.attempt(calls);
        self.outcome(error).map(|()| result)
    }

    pub fn outcome(&self, error: Option<wgpu::Error>) -> Result<()> {
        self.check().and(error.map_or(Ok(()), |error| Err(Error::Wgpu(error.to_string()))))
    }

    /// Returns the number of the submission. If this fails, it is not under way.
    pub fn submit(&self, record: impl FnOnce(&mut Commands<'_>)) -> Result<u64> {
        let (submission, error) = self.attempt(|| {
            let encoder = self.device.create_command_encoder(&Default::default());
            let mut commands = Commands { gpu: self, encoder, for_host: Vec::new() };
            record(&mut commands);
            let Commands { mut encoder, for_host, .. } = commands;
            if !for_host.is_empty() {
                let buffers = for_host
                    .iter()
                    .map(|buffer| BufferTransition { buffer, state: BufferUses::MAP_READ });
                encoder.transition_resources(buffers, std::iter::empty());
            }
            let commands = encoder.finish();
            calling_back(|| self.core.1.submit(commands.as_core().as_slice()))
        });
        match (submission, self.outcome(error)) {
            (Some(Some(submission)), Ok(())) => Ok(submission),
            (_, outcome) => {
                // It may have started all the same, on a device that has been destroyed too.
                self.finish();
                Err(outcome.err().unwrap_or_else(|| Error::Wgpu("a callback panicked".into())))
            }
        }
    }

    /// Waits for all that anyone has submitted.
    pub fn finish(&self) {
        let all = || self.core.0.poll(PollType::wait_indefinitely());
        while !self.birth.is_inherited() && calling_back(all).is_none() {}
    }

    /// `None` if a submission can still touch memory after `timeout`.
    pub fn poll(&self, submission: u64, timeout: Duration) -> Option<Result<()>> {
        if submission > self.done.load(SeqCst) && !self.birth.is_inherited() {
            let wait =
                PollType::Wait { submission_index: Some(submission), timeout: Some(timeout) };
            match calling_back(|| self.core.0.poll(wait))?.map_err(|error| error.to_poll_error()) {
                Ok(_) => drop(self.done.fetch_max(submission, SeqCst)),
                Err(Some(wgpu::PollError::Timeout)) => return None,
                // It never started, or the device is lost.
                Err(_) => {}
            }
        }
        Some(self.check())
    }

    pub fn wait(&self, submission: u64) -> Result<()> {
        // A software adapter needs the cores itself.
        let (start, spin) = (Instant::now(), if self.software { Duration::ZERO } else { WAIT.0 });
        loop {
            let timeout = if start.elapsed() < spin { Duration::ZERO } else { WAIT.1 };
            match self.poll(submission, timeout) {
                Some(outcome) => return outcome,
                None => std::hint::spin_loop(),
            }
        }
    }
}

thread_local!(static CALLING_BACK: Cell<bool> = const { Cell::new(false) });

/// Makes a call in which wgpu runs the user's callbacks. `None` if one of them panics.
fn calling_back<R>(call: impl FnOnce() -> R) -> Option<R> {
    let before = CALLING_BACK.replace(true);
    let result = catch_unwind(AssertUnwindSafe(call));
    CALLING_BACK.set(before);
    result.ok()
}

/// Fails within such a callback, around which we may hold our locks.
pub(super) fn check_reentry() -> Result<()> {
    if CALLING_BACK.get() {
        Err(Error::Wgpu("its callbacks cannot call pitchline".into()))
    } else {
        Ok(())
    }
}
