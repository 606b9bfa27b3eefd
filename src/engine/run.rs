//! The one copy: plan it with the means at hand, then run it.

use super::relay::Relay;
use super::{Engine, Lease};
use crate::backend::{Op, Place, Queue};
use crate::layout::{Axis, Walk, reach};
use crate::plan::{COLD_BYTES, CREW_BYTES, DRIVER_STAGED_BYTES, Means, Way};
use crate::{Memory, Result, Route};
use std::ops::Range;

impl Engine {
    /// Copies a reduced walk. When it returns, nothing touches either side any more.
    ///
    /// # Safety
    /// The walk is within both sides, which are host memory or memory of this engine's device.
    /// Nothing writes the source or touches the destination meanwhile, and no byte is written twice.
    #[inline]
    pub(super) unsafe fn copy(&self, src: Place, dst: Place, walk: &Walk) -> Result<()> {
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
        unsafe { self.copy_noting(means, src, dst, walk, &mut Route::Dma) }
    }

    /// The same, and says which route it has taken, also if that fails.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    #[inline]
    pub(super) unsafe fn copy_noting(
        &self,
        means: &Means,
        src: Place,
        dst: Place,
        walk: &Walk,
        taken: &mut Route,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            // The host has one route, and planning it would outlast a small copy.
            if self.means.host {
                *taken = Route::Host;
                let op = Op::Kernel { src, dst, walk };
                return if walk.run == 0 { Ok(()) } else { self.backend.submit(Queue::HOST, op) };
            }
            self.backend.check()?;
            if walk.run == 0 {
                Ok(())
            } else if src.memory == Memory::Device || dst.memory == Memory::Device {
                self.copy_planned(*means, src, dst, walk, taken)
            } else {
                *taken = Route::Host;
                self.copier.copy(src.pointer(0), dst.pointer(0), walk, None);
                Ok(())
            }
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn copy_planned(
        &self,
        wanted: Means,
        src: Place,
        dst: Place,
        walk: &Walk,
        taken: &mut Route,
    ) -> Result<()> {
        let borrowed = src.memory == Memory::Pageable || dst.memory == Memory::Pageable;
        let paced = borrowed && walk.bytes() > DRIVER_STAGED_BYTES;
        let burst = if paced { self.copier.pace().start(walk.bytes()) } else { 0 };
        let (mut from, mut to, mut means) = self.survey(wanted, src, dst, walk, burst);
        loop {
            let way = self.way(walk, from.memory, to.memory, &mut means)?;
            *taken = way.route(&wanted, &means);
            // SAFETY: the caller's promise outlasts the lease, and the way is of the same walk.
            let result = unsafe {
                match &way {
                    Way::Direct(mover) => {
                        let mut lease = Lease::new(self)?;
                        self.enqueue(lease.queue(), *mover, from, to, walk)
                            .and_then(|()| lease.wait())
                    }
                    Way::Staged(stages) => match self.pipeline(stages, &mut means)? {
                        Some(pipeline) => pipeline.run(from, to),
                        None => continue,
                    },
                    Way::Relay(wire) => Relay::new([self; 2], [means; 2]).copy(from, to, wire),
                }
            };
            // The driver refuses a slice of which another library has pinned only a part.
            match result {
                Err(error) if error.is_refusal() && borrowed && !way.has_host_pass() => {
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
                Some(Op::Set { dst, len, byte }) => self.set(dst, len, byte),
                _ => self.copy_with(means, Place::host(value.as_ptr()), dst, walk),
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

    /// Sets `len` bytes.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn set(&self, dst: Place, len: usize, byte: u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if dst.memory == Memory::Device && len > 0 {
                return self.run_op(Op::Set { dst, len, byte });
            }
            self.backend.check().map(|()| self.copier.set(dst.pointer(0), len, byte))
        }
    }

    /// Loads the kernels only for a way that wants them, and does without if it must.
    pub(super) fn way(
        &self,
        walk: &Walk,
        src: Memory,
        dst: Memory,
        means: &mut Means,
    ) -> Result<Way> {
        let way = Way::choose(walk, src, dst, *means);
        if !way.uses_kernels() || self.backend.load_kernels()? {
            return Ok(way);
        }
        means.kernels = false;
        Ok(Way::choose(walk, src, dst, *means))
    }

    /// Recognises a borrowed slice that lies in pinned memory, and finds the means of a copy.
    pub(super) fn survey(
        &self,
        means: Means,
        mut src: Place,
        mut dst: Place,
        walk: &Walk,
        burst: usize,
    ) -> (Place, Place, Means) {
        let upload = src.memory != Memory::Device;
        let (host, at) = if upload { (&mut src, walk.src) } else { (&mut dst, walk.dst) };
        if self.means.host || host.memory == Memory::Device || means.leaves_to_driver(walk, upload)
        {
            return (src, dst, means);
        }
        let mut means = self.means_for(means, walk, burst);
        if host.memory == Memory::Pageable {
            self.recognise(host, (at, walk.run, &walk.axes), upload, &mut (0..0));
            let unknown = host.memory == Memory::Pageable && walk.bytes() > means.slices;
            if unknown && self.backend.pinned_range(host.address(at)).is_some() {
                // Another library's memory may have other addresses on the GPU, or none.
                (host.memory, means.mapped) = (Memory::Pinned, false);
            }
        }
        (src, dst, means)
    }

    /// Does [`recognise`](Self::recognise) for both sides of a walk.
    #[inline]
    pub(super) fn recognise_both(&self, src: &mut Place, dst: &mut Place, walk: &Walk) {
        self.recognise(src, (walk.src, walk.run, &walk.axes), true, &mut (0..0));
        self.recognise(dst, (walk.dst, walk.run, &walk.axes), false, &mut (0..0));
    }

    /// Marks a slice as pinned if all that a copy reaches of it is in one allocation of our pool, and
    /// the device may touch that. `known` is the last such allocation.
    #[inline]
    pub(super) fn recognise(
        &self,
        slice: &mut Place,
        (at, run, axes): (isize, usize, &[Axis]),
        source: bool,
        known: &mut Range<u64>,
    ) {
        if slice.memory != Memory::Pageable {
            return;
        }
        let bits =
            || axes.iter().fold(slice.address(at) as usize | run, |all, it| all | it.dst as usize);
        if !source && self.means.word > 1 && !bits().is_multiple_of(self.means.word) {
            return;
        }
        let Range { start, end } = reach(run, axes, source);
        let reach = slice.address(at + start)..slice.address(at + end);
        let is_in = |allocation: &Range<u64>| {
            allocation.start <= reach.start && reach.end <= allocation.end
        };
        if !is_in(known) {
            // Kernels would take it by the host's address.
            let usable = |kind| !self.means.mapped || self.backend.maps(kind);
            match self.pinned.last_within(&reach) {
                Some((allocation, kind)) if is_in(&allocation) && usable(kind) => {
                    *known = allocation
                }
                _ => return,
            }
        }
        slice.memory = Memory::Pinned;
    }

    pub(super) fn means_for(&self, means: Means, walk: &Walk, burst: usize) -> Means {
        let warm = burst > COLD_BYTES;
        let crew = warm && walk.bytes() >= CREW_BYTES && self.copier.threads() > 1;
        let slices = if warm || !walk.axes.is_empty() { DRIVER_STAGED_BYTES } else { COLD_BYTES };
        Means { crew, slices, ..means }
    }
}
