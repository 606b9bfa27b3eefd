//! The wgpu back end.
//!
//! wgpu has one queue, which runs in order. So each of our queues, and each marker, is only the number
//! of a submission to that.
#![allow(unsafe_code)]

mod clock;
mod copy;
mod discover;
mod gpu;
mod kernel;
mod mapped;
mod memory;

pub(crate) use discover::{adopt, enumerate, open, open_hardware};

use crate::backend::{Backend, Domain, Marker, Op, Place, Queue};
use crate::memory::Kind;
use crate::plan::{Means, QUEUED_BYTES};
use crate::{DeviceInfo, Result};
use clock::Clock;
use gpu::Gpu;
use memory::Guest;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// wgpu copies whole words of this many bytes, and its shaders have no smaller.
const WORD: usize = 4;

pub(crate) struct Wgpu(Arc<Gpu>);

/// What the handle of a queue or a marker points to.
#[derive(Default)]
struct Point {
    submission: AtomicU64,
    clock: Option<Clock>,
}

impl Point {
    fn into_handle(self) -> usize {
        Box::into_raw(Box::new(self)).expose_provenance()
    }

    /// # Safety
    /// The handle is from `into_handle`, and outlives the result.
    unsafe fn at<'a>(handle: usize) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*with_exposed_provenance_mut(handle) }
    }

    fn get(&self) -> u64 {
        self.submission.load(SeqCst)
    }

    fn advance(&self, submission: u64) {
        self.submission.fetch_max(submission, SeqCst);
    }
}

impl Wgpu {
    pub fn device(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.0.device, &self.0.queue)
    }

    pub fn adopt(&self, buffer: &wgpu::Buffer) -> Result<Guest> {
        Guest::new(&self.0, buffer)
    }

    /// The buffer that holds a place, and its offset there.
    pub fn locate(&self, place: Place) -> Option<(wgpu::Buffer, u64)> {
        self.0.locate(place).map(|spot| (spot.buffer, spot.offset))
    }

    /// # Safety
    /// The handle is from `Point::into_handle`, and is never used again.
    unsafe fn destroy(&self, handle: usize) {
        if !self.0.birth.is_inherited() {
            // SAFETY: the caller's promise.
            drop(unsafe { Box::<Point>::from_raw(with_exposed_provenance_mut(handle)) });
        }
    }
}

impl Backend for Wgpu {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn domain(&self) -> Domain {
        Domain(Arc::as_ptr(&self.0).addr())
    }

    /// wgpu lets no dispatch both read and write a buffer, so sharing one would break users' bindings.
    fn allocations(&self) -> (usize, bool) {
        (self.0.largest(), false)
    }

    fn is_shared(&self, allocation: u64) -> bool {
        memory::is_address(allocation)
    }

    fn means(&self) -> Means {
        let queued_bytes = QUEUED_BYTES[usize::from(self.0.software)];
        Means { tables: false, word: WORD, queued_bytes, ..Means::all(isize::MAX as usize) }
    }

    fn load_kernels(&self) -> Result<bool> {
        self.0.kernel().map(|_| true)
    }

    fn check(&self) -> Result<()> {
        self.0.check().and_then(|()| gpu::check_reentry())
    }

    fn allocate(&self, kind: Kind, bytes: usize) -> Result<Option<u64>> {
        self.0.allocate(kind, bytes)
    }

    unsafe fn release(&self, _: Kind, allocation: u64, _: usize) {
        self.0.forget(allocation);
    }

    unsafe fn take_in(&self, queue: Queue, places: &mut dyn Iterator<Item = Place>) -> Result<()> {
        self.check().inspect_err(|_| self.0.finish())?;
        let written = places.filter_map(|place| self.0.locate(place));
        let submission =
            self.0.submit(|commands| written.for_each(|spot| commands.wrote(&spot)))?;
        // SAFETY: the caller's promise.
        unsafe { Point::at(queue.0) }.advance(submission);
        Ok(())
    }

    fn create_queue(&self, _: u8) -> Result<Queue> {
        Ok(Queue(Point::default().into_handle()))
    }

    unsafe fn destroy_queue(&self, queue: Queue) {
        // SAFETY: the caller's promise.
        unsafe { self.destroy(queue.0) }
    }

    unsafe fn submit(&self, queue: Queue, op: Op<'_>) -> Result<()> {
        self.check()?;
        // SAFETY: the caller's promise. An engine awaits only the markers of its own domain.
        unsafe {
            let (gpu, queue) = (&*self.0, Point::at(queue.0));
            match op {
                Op::Dma { src, dst, walk } | Op::Kernel { src, dst, walk } => {
                    queue.advance(gpu.copy(src, dst, walk)?);
                }
                Op::Spans(spans) => queue.advance(gpu.copy_spans(spans)?),
                Op::Set { dst, len, byte } => queue.advance(gpu.set(dst, len, byte)?),
                Op::Await(marker) => queue.advance(Point::at(marker.0).get()),
                Op::Record(marker) => {
                    let marker = Point::at(marker.0);
                    if let Some(clock) = &marker.clock {
                        queue.advance(clock.stamp(gpu)?);
                    }
                    marker.submission.store(queue.get(), SeqCst);
                }
                Op::Table { .. } | Op::Prefetch { .. } => unreachable!("its means have neither"),
            }
        }
        Ok(())
    }

    unsafe fn wait(&self, queue: Queue) -> Result<()> {
        // SAFETY: the caller's promise.
        self.0.wait(unsafe { Point::at(queue.0) }.get())
    }

    fn create_marker(&self, timed: bool) -> Result<Marker> {
        let clock = if timed { Clock::new(&self.0)? } else { None };
        Ok(Marker(Point { clock, ..Point::default() }.into_handle()))
    }

    unsafe fn destroy_marker(&self, marker: Marker) {
        // SAFETY: the caller's promise.
        unsafe { self.destroy(marker.0) }
    }

    unsafe fn poll(&self, marker: Marker) -> Option<Result<()>> {
        // SAFETY: the caller's promise.
        self.0.poll(unsafe { Point::at(marker.0) }.get(), Duration::ZERO)
    }

    unsafe fn elapsed(&self, start: Marker, end: Marker) -> Result<Duration> {
        // SAFETY: the caller's promise.
        match [start, end].map(|marker| unsafe { &Point::at(marker.0).clock }) {
            [Some(start), Some(end)] => end.since(start, &self.0),
            _ => unreachable!("a device with the capability has clocks"),
        }
    }
}

impl Drop for Wgpu {
    fn drop(&mut self) {
        if self.0.birth.is_inherited() {
            // The driver's threads are gone, and closing the device would wait for them.
            std::mem::forget(self.0.clone());
        }
    }
}
