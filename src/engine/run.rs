//! The one copy: plan it with the means at hand, then run it.

use super::{Engine, Lease};
use crate::backend::{Op, Place, Queue};
use crate::layout::Walk;
use crate::plan::{COLD_BYTES, CREW_BYTES, DRIVER_STAGED_BYTES, Means, Plan, Route, STAGING, Wire};
use crate::{Memory, Result};
use std::ops::Range;

impl Engine {
    /// The plan that [`copy`](Self::copy) follows in a steady loop, while staging lasts.
    pub fn plan(&self, src: Place, dst: Place, walk: Walk) -> Result<Plan> {
        self.backend.check()?;
        let (src, dst, mut means) = self.survey(self.means, src, dst, &walk, usize::MAX);
        let (src, dst) = (src.memory, dst.memory);
        let route = self.route(&walk, src, dst, &mut means)?;
        Ok(Plan { walk, src, dst, means, route })
    }

    /// Copies a reduced walk. When it returns, nothing touches either side any more.
    ///
    /// # Safety
    /// The walk is within both sides, which are host memory or memory of this engine's device.
    /// Nothing writes the source or touches the destination meanwhile, and no byte is written twice.
    #[inline]
    pub unsafe fn copy(&self, src: Place, dst: Place, walk: &Walk) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy_with(&self.means, src, dst, walk) }
    }

    /// The same with no more than `means`.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    #[inline]
    pub(super) unsafe fn copy_with(
        &self,
        means: &Means,
        src: Place,
        dst: Place,
        walk: &Walk,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match walk.run {
                0 => self.backend.check(),
                // The host has one route, and planning it would outlast a small copy.
                _ if self.means.host => {
                    self.backend.submit(Queue::HOST, Op::Kernel { src, dst, walk })
                }
                _ => self.copy_planned(*means, src, dst, walk),
            }
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn copy_planned(&self, means: Means, src: Place, dst: Place, walk: &Walk) -> Result<()> {
        self.backend.check()?;
        let borrowed = src.memory == Memory::Pageable || dst.memory == Memory::Pageable;
        let paced = borrowed && walk.bytes() > DRIVER_STAGED_BYTES;
        let burst = if paced { self.copier.pace().start(walk.bytes()) } else { 0 };
        let (mut from, mut to, mut means) = self.survey(means, src, dst, walk, burst);
        loop {
            let route = self.route(walk, from.memory, to.memory, &mut means)?;
            // SAFETY: the caller's promise outlasts the lease, and the route is of the same walk.
            let result = unsafe {
                match &route {
                    Route::Direct(mover) => {
                        let mut lease = Lease::new(self)?;
                        self.enqueue(lease.queue(), *mover, from, to, walk)
                            .and_then(|()| lease.wait())
                    }
                    Route::Staged(stages) => match self.pipeline(stages, &mut means)? {
                        Some(pipeline) => pipeline.run(from, to),
                        None => continue,
                    },
                    Route::Relay(wire) => self.relay(&means, from, to, wire),
                }
            };
            // The driver refuses a slice of which another library has pinned only a part.
            match result {
                Err(error) if error.is_refusal() && borrowed && !route.has_host_pass() => {
                    (from, to, means.slices) = (src, dst, 0);
                }
                result => {
                    if paced {
                        self.copier.pace().prolong();
                    }
                    return result;
                }
            }
        }
    }

    /// Copies a walk that reads one element, `value`, again and again.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn fill(&self, value: &[u8], dst: Place, walk: &Walk) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.fill_with(&self.means, value, dst, walk) }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    pub(super) unsafe fn fill_with(
        &self,
        means: &Means,
        value: &[u8],
        dst: Place,
        walk: &Walk,
    ) -> Result<()> {
        // SAFETY: the caller's promise. The plain way writes the same bytes as the walk.
        unsafe {
            match Op::set(value, dst, walk) {
                Some(set) => self.run_op(set),
                None => self.copy_with(means, Place::host(value.as_ptr()), dst, walk),
            }
        }
    }

    /// # Safety
    /// As for `Backend::submit`, until it returns.
    pub(super) unsafe fn run_op(&self, op: Op<'_>) -> Result<()> {
        self.backend.check()?;
        let mut lease = Lease::new(self)?;
        // SAFETY: the caller's promise outlasts the lease.
        unsafe { self.backend.submit(lease.queue(), op) }?;
        lease.wait()
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn relay(&self, means: &Means, src: Place, dst: Place, wire: &Wire) -> Result<()> {
        let size = STAGING.iter().rposition(|size| size.ring > 0).unwrap_or(0);
        let host = self.host_staging(size)?;
        wire.chunks(|_| STAGING[size].bytes).try_for_each(|chunk| {
            // SAFETY: the block is ours and holds the chunk; the rest is the caller's promise.
            unsafe {
                self.copy_with(means, src, host.place(), &chunk.pack())?;
                self.copy_with(means, host.place(), dst, &chunk.unpack())
            }
        })
    }

    /// Loads the kernels only for a route that wants them, and does without if it must.
    pub(super) fn route(
        &self,
        walk: &Walk,
        src: Memory,
        dst: Memory,
        means: &mut Means,
    ) -> Result<Route> {
        let route = Route::choose(walk, src, dst, *means);
        if !route.uses_kernels() || self.backend.load_kernels()? {
            return Ok(route);
        }
        means.kernels = false;
        Ok(Route::choose(walk, src, dst, *means))
    }

    /// Recognises a borrowed slice that lies in pinned memory, and finds the means of a copy.
    fn survey(
        &self,
        means: Means,
        mut src: Place,
        mut dst: Place,
        walk: &Walk,
        burst: usize,
    ) -> (Place, Place, Means) {
        let (host, at) =
            if src.memory == Memory::Device { (&mut dst, walk.dst) } else { (&mut src, walk.src) };
        let small = walk.run <= DRIVER_STAGED_BYTES && walk.axes.is_empty();
        if self.means.host || host.memory == Memory::Device || small {
            return (src, dst, means);
        }
        let mut means = self.means_for(means, walk, burst);
        if host.memory == Memory::Pageable {
            self.recognise(host, at, &mut (0..0));
            let unknown = host.memory == Memory::Pageable && walk.bytes() > means.slices;
            if unknown && self.backend.is_pinned(host.address(at)) {
                // Another library's memory may have other addresses on the GPU, or none.
                (host.memory, means.mapped) = (Memory::Pinned, false);
            }
        }
        (src, dst, means)
    }

    /// Marks a slice as pinned if its byte `at` is in our pool. `known` is the last such allocation.
    #[inline]
    pub(super) fn recognise(&self, slice: &mut Place, at: isize, known: &mut Range<u64>) {
        if slice.memory == Memory::Pageable {
            let address = slice.address(at);
            if !known.contains(&address) {
                let Some(allocation) = self.pinned.around(address) else { return };
                *known = allocation;
            }
            slice.memory = Memory::Pinned;
        }
    }

    pub(super) fn means_for(&self, means: Means, walk: &Walk, burst: usize) -> Means {
        let warm = burst > COLD_BYTES;
        let crew = warm && walk.bytes() >= CREW_BYTES && self.copier.threads() > 1;
        let slices = if warm || !walk.axes.is_empty() { DRIVER_STAGED_BYTES } else { COLD_BYTES };
        Means { crew, slices, ..means }
    }
}
