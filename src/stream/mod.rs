//! Copies that do not block: the stream itself, and the calls on device memory alone.
#![allow(unsafe_code)]

mod builder;
mod download;
mod loan;
mod upload;

pub use builder::StreamBuilder;
pub use loan::Loan;

use crate::batch::Packing;
use crate::blocks::Pairs;
use crate::engine::{Batch, Block, Engine, Fence, Line, Mark, Path, Work};
use crate::layout::Walk;
use crate::order::{Access, Cargo};
use crate::pending::Owned;
use crate::region::Region;
use crate::{
    Buffer, DeviceId, Error, Event, Managed, Pending, Pod, Rejected, Result, View, ViewMut,
};
use smallvec::SmallVec;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

/// A line of work on a device, which runs in order while its caller goes on.
///
/// Submitting does not block, unless a pool must first make room, or the queue is one that you submit
/// to as well. The CPU device does a small copy on the spot. Work waits by itself for whatever else uses
/// its buffers, on any stream, and blocking calls wait for it. Buffers, the stream and any [`Pending`]
/// may be dropped at any time. Views must be of buffers on the stream's device, except for one side of
/// a copy between two buffers. Host memory is passed by value, or as [`View::from_raw`] says.
///
/// ```
/// # use pitchline::Device;
/// let device = Device::auto();
/// let (up, down) = (device.stream()?, device.stream()?);
/// let mut buffer = device.zeros::<u32>(3)?;
/// up.write(&mut buffer.as_view_mut(), vec![1, 2, 3])?;
/// assert_eq!(*down.read(&buffer.as_view())?.wait()?, [1, 2, 3]);
/// # Ok::<(), pitchline::Error>(())
/// ```
pub struct Stream {
    pub(crate) line: Line,
}

/// The start of work that owns `H` and gives `R`. A failure, now or later, gives `H` back.
type Owning<R, H> = std::result::Result<Pending<R, Rejected<H>>, Rejected<H>>;

/// Work that has been submitted, and must become a [`Pending`].
#[must_use]
pub(crate) struct Started<'a> {
    engine: &'a Engine,
    pub fence: Fence,
    bytes: usize,
}

impl Stream {
    /// See [`ViewMut::copy_from`].
    pub fn copy<T: Pod>(&self, dst: &mut ViewMut<'_, T>, src: &View<'_, T>) -> Result<Pending<()>> {
        let (src, dst) = (src.unwatched()?, &dst.region);
        let operands = self.operands(src, dst, dst.write)?;
        // SAFETY: each view is of an operand, or is kept.
        Ok(unsafe { self.start(self.copying::<T>(src, dst)?, &operands) }?.giving(()))
    }

    /// See [`ViewMut::copy_blocks`]: each pair names a block of `src`, then one of `dst`.
    pub fn copy_blocks<T: Pod>(
        &self,
        dst: &mut ViewMut<'_, T>,
        src: &View<'_, T>,
        pairs: &[(usize, usize)],
    ) -> Result<Pending<()>> {
        let (src, dst) = (src.unwatched()?, &dst.region);
        let operands = self.operands(src, dst, Access::Write)?;
        // SAFETY: each view is of an operand, or is kept.
        Ok(unsafe { self.start(self.picking::<T>(src, dst, pairs)?, &operands) }?.giving(()))
    }

    /// Copies from any device into a new buffer.
    pub fn to_buffer<T: Pod>(&self, src: &View<'_, T>) -> Result<Pending<Buffer<T>>> {
        let operand = operand(src.unwatched()?, Access::Read)?;
        // SAFETY: the view is of the operand, and the copy writes all of the result.
        unsafe {
            let mut buffer = Buffer::uninit(self.engine(), src.len())?;
            let work = self.copying::<T>(&src.region, &buffer.as_view_mut().region)?;
            Ok(self.start(work, &[operand])?.giving(buffer))
        }
    }

    /// See [`ViewMut::fill`].
    pub fn fill<T: Pod>(&self, dst: &mut ViewMut<'_, T>, value: T) -> Result<Pending<()>> {
        let operand = self.operand(&dst.region, dst.region.write)?;
        // SAFETY: the view is of the operand.
        Ok(unsafe { self.start(fill(&dst.region, value)?, &[operand]) }?.giving(()))
    }

    /// See [`ViewMut::zero`].
    pub fn zero<T: Pod>(&self, dst: &mut ViewMut<'_, T>) -> Result<Pending<()>> {
        self.fill(dst, T::zeroed())
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Pending<Buffer<T>>> {
        // SAFETY: the work writes all of the result.
        unsafe {
            let mut buffer = Buffer::uninit(self.engine(), len)?;
            let work = fill(&buffer.as_view_mut().region, T::zeroed())?;
            Ok(self.start(work, &[])?.giving(buffer))
        }
    }

    /// Moves the pages of a range of elements to `to`, so that its first touch there does not fault.
    /// The result says whether that applies, as for [`Managed::advise`].
    pub fn prefetch<T: Pod>(
        &self,
        managed: &Managed<T>,
        range: impl RangeBounds<usize>,
        to: DeviceId,
    ) -> Result<Pending<bool>> {
        let (block, range) = managed.bytes(range)?;
        self.engine().check_home(block.engine())?;
        let work = block.prefetch(range, to)?;
        let applied = work.is_some();
        // SAFETY: the range is of the operand.
        let started =
            unsafe { self.start(work.unwrap_or(Work::Nothing), &[(block, Access::Read)]) }?;
        Ok(started.giving(applied))
    }

    /// The point after all work so far, with the time at which it is reached.
    pub fn event(&self) -> Result<Event> {
        let mark = Arc::new(Mark::new(self.engine(), true)?);
        // SAFETY: it touches no memory.
        let pending = unsafe { self.start(Work::Stamp(mark.clone()), &[]) }?.giving(mark.clone());
        Ok(Event { fence: pending.fence().clone(), mark })
    }

    /// Holds up later work until `event`, of any stream and device, is reached. Work on the same
    /// buffers needs none of this.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: it touches no memory.
        let fence = unsafe { self.line.submit(Work::Nothing, &[], Some(&event.fence)) }?;
        Started { engine: self.engine(), fence, bytes: 0 }.giving(());
        Ok(())
    }

    /// Blocks until all work so far is done. Fails if any has failed since the last call.
    pub fn synchronize(&self) -> Result<()> {
        self.line.synchronize()
    }

    fn engine(&self) -> &Engine {
        self.line.engine()
    }

    fn operand<'a>(&self, region: &Region<'a>, access: Access) -> Result<(&'a Block, Access)> {
        region.check_device(self.engine()).and_then(|()| operand(region, access))
    }

    /// One of two buffers may be on another device, and host memory may be kept by its user.
    fn operands<'a>(
        &self,
        src: &Region<'a>,
        dst: &Region<'a>,
        write: Access,
    ) -> Result<SmallVec<[(&'a Block, Access); 2]>> {
        let mut operands = SmallVec::new();
        for (side, access) in [(src, Access::Read), (dst, write)] {
            if !side.kept {
                operands.push(operand(side, access)?);
            }
        }
        let home = |(block, _): (&Block, _)| self.engine().check_home(block.engine());
        match operands[..] {
            [only] => home(only)?,
            [src, dst] => home(src).or_else(|_| home(dst))?,
            _ => {}
        }
        Ok(operands)
    }

    fn path(&self, src: &Region<'_>, dst: &Region<'_>) -> Path<Engine> {
        let path = dst.path_from(src);
        if path.other.is_some() { path } else { Path::within(self.engine(), path.src, path.dst) }
            .to_owned()
    }

    fn copying<T>(&self, src: &Region<'_>, dst: &Region<'_>) -> Result<Work> {
        let walk = Walk::between(&src.layout, &dst.layout, size_of::<T>())?;
        Ok(Work::Copy { path: self.path(src, dst), walk, fresh: false })
    }

    fn picking<T>(
        &self,
        src: &Region<'_>,
        dst: &Region<'_>,
        pairs: &[(usize, usize)],
    ) -> Result<Work> {
        let path = self.path(src, dst);
        let pairs =
            Pairs::new([(path.src, &src.layout), (path.dst, &dst.layout)], pairs, size_of::<T>())?;
        Ok(Work::Batch(path, Batch::of(pairs)?))
    }

    fn packing<T: Pod>(&self, pieces: Packing<'_, T>) -> Result<Work> {
        Ok(Work::Batch(pieces.path(self.engine()).to_owned(), Batch::of(pieces)?))
    }

    /// # Safety
    /// `work` is a checked copy. Each side is an operand, is kept, or is owned by what `Started` is
    /// given next. New memory in that is wholly written.
    unsafe fn start(&self, work: Work, operands: &[(&Block, Access)]) -> Result<Started<'_>> {
        let bytes = work.bytes();
        // SAFETY: the caller's promise, and a `Pending` keeps its memory and its fence.
        let fence = unsafe { self.line.submit(work, operands, None) }?;
        Ok(Started { engine: self.engine(), fence, bytes })
    }
}

impl Started<'_> {
    /// `result` escapes only if the work succeeds. Dropping it runs no user's code.
    fn giving<R: Send + 'static>(self, result: R) -> Pending<R> {
        self.making(result, |outcome, result, ()| outcome.map(|()| result))
    }

    /// The same, for a result that `finish` makes of `new`.
    fn making<N: Send + 'static, R: 'static>(
        self,
        new: N,
        finish: fn(Result<()>, N, ()) -> Result<R>,
    ) -> Pending<R> {
        Pending::new(
            self.engine,
            self.fence,
            self.bytes,
            Owned { new, host: ((), Cargo::Memory), finish },
        )
    }

    /// Drops `value`, which is `cargo`, once the work has landed.
    #[cfg(feature = "dlpack")]
    pub fn keeping(self, value: impl Send + 'static, cargo: Cargo) {
        let owned = Owned { new: (), host: (value, cargo), finish: |outcome, (), _| outcome };
        drop(Pending::new(self.engine, self.fence, 0, owned));
    }
}

/// Lets work own `host`. If it succeeds, `join` makes the result of that and of what else it owns.
fn owning<H: Send + 'static, N: Send + 'static, R: 'static>(
    started: Result<(Started<'_>, N)>,
    host: H,
    foreign: bool,
    join: fn(N, H) -> R,
) -> Owning<R, H> {
    let (Started { engine, fence, bytes }, new) = match started {
        Ok(started) => started,
        Err(error) => return Err(Rejected { error, value: host }),
    };
    let finish = |outcome, (new, join): (N, fn(N, H) -> R), host| match outcome {
        Ok(()) => Ok(join(new, host)),
        Err(error) => Err(Rejected { error, value: host }),
    };
    let host = (host, if foreign { Cargo::Foreign } else { Cargo::Memory });
    Ok(Pending::new(engine, fence, bytes, Owned { new: (new, join), host, finish }))
}

fn operand<'a>(region: &Region<'a>, access: Access) -> Result<(&'a Block, Access)> {
    region.owner.map(|block| (block, access)).ok_or(Error::BorrowedHostMemory)
}

fn fill<T: Pod>(dst: &Region<'_>, value: T) -> Result<Work> {
    let (value, walk) = (bytemuck::bytes_of(&value).to_vec(), dst.fill_walk(size_of::<T>())?);
    Ok(Work::Fill { value, dst: dst.place, walk })
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.engine().info().id)
    }
}
