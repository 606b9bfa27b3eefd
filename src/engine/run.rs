//! The one copy: plan it with the means at hand, then run it.

use super::{Engine, Lease};
use crate::backend::{Op, Place};
use crate::layout::Walk;
use crate::plan::{Means, Plan, Route, Wire, relay_chunks};
use crate::{Memory, Result};
use std::sync::Arc;

impl Engine {
    /// The plan that [`copy`](Self::copy) follows while memory for staging lasts.
    pub fn plan(&self, src: Place, dst: Place, walk: Walk) -> Result<Plan> {
        self.backend.check()?;
        let (src, dst, mut means) =
            (self.classify(src).memory, self.classify(dst).memory, self.means);
        let route = self.route(&walk, src, dst, &mut means)?;
        Ok(Plan { walk, src, dst, means, route })
    }

    /// Copies a reduced walk. When it returns, nothing touches either side any more.
    ///
    /// # Safety
    /// The walk is within both sides, which are host memory or memory of this engine's device.
    /// Nothing writes the source or touches the destination meanwhile, and no byte is written twice.
    pub unsafe fn copy(self: &Arc<Self>, src: Place, dst: Place, walk: &Walk) -> Result<()> {
        self.backend.check()?;
        if walk.run == 0 {
            return Ok(());
        }
        let (src, dst, mut means) = (self.classify(src), self.classify(dst), self.means);
        loop {
            match self.route(walk, src.memory, dst.memory, &mut means)? {
                Route::Direct(mover) => {
                    let mut lease = Lease::new(self)?;
                    // SAFETY: the caller's promise outlasts the lease.
                    unsafe { lease.copy(mover, src, dst, walk) }?;
                    return lease.wait();
                }
                Route::Staged(stages) => {
                    if let Some(pipeline) = self.pipeline(&stages, &mut means)? {
                        // SAFETY: the caller's promise; the stages are of the same walk.
                        return unsafe { pipeline.run(src, dst) };
                    }
                }
                // SAFETY: the caller's promise; the wire is of the same walk.
                Route::Relay(wire) => return unsafe { self.relay(src, dst, &wire) },
            }
        }
    }

    /// Copies a walk that reads one element, `value`, again and again.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn fill(self: &Arc<Self>, value: &[u8], dst: Place, walk: &Walk) -> Result<()> {
        let dense = walk.axes.iter().all(|axis| axis.dst as usize == walk.run);
        let uniform = value.iter().all(|&byte| byte == value[0]);
        if walk.run == 0 || !dense || !uniform {
            // SAFETY: the caller's promise.
            return unsafe { self.copy(Place::host(value.as_ptr()), dst, walk) };
        }
        self.backend.check()?;
        let dst = Place { offset: dst.offset + walk.dst as usize, ..dst };
        let mut lease = Lease::new(self)?;
        // SAFETY: these are the bytes that the walk writes; the promise outlasts the lease.
        unsafe { lease.submit(Op::Set { dst, len: walk.bytes(), byte: value[0] }) }?;
        lease.wait()
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    unsafe fn relay(self: &Arc<Self>, src: Place, dst: Place, wire: &Wire) -> Result<()> {
        relay_chunks(wire).try_for_each(|chunk| {
            let host = self.allocate_host(chunk.bytes().next_power_of_two(), 1)?;
            // SAFETY: the block is ours and holds the chunk; the rest is the caller's promise.
            unsafe {
                self.copy(src, host.place(), &chunk.pack())?;
                self.copy(host.place(), dst, &chunk.unpack())
            }
        })
    }

    /// Loads the kernels only for a route that wants them, and does without if it must.
    fn route(&self, walk: &Walk, src: Memory, dst: Memory, means: &mut Means) -> Result<Route> {
        let route = Route::choose(walk, src, dst, *means);
        if !route.uses_kernels() || self.backend.load_kernels()? {
            return Ok(route);
        }
        means.kernels = false;
        Ok(Route::choose(walk, src, dst, *means))
    }

    /// Recognises a borrowed slice that lies in our pinned memory.
    fn classify(&self, place: Place) -> Place {
        let borrowed = place.memory == Memory::Pageable && !self.means.host;
        if borrowed && self.pinned.contains(place.address(0)) {
            Place { memory: Memory::Pinned, ..place }
        } else {
            place
        }
    }
}
