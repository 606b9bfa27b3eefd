//! A stream's copies to the host.

use super::{Owning, Stream, owning};
use crate::backend::Place;
use crate::cpu::heap::empty_vec;
use crate::engine::Work;
use crate::host::{self, PodVec};
use crate::layout::Walk;
use crate::order::Access;
use crate::region::Region;
use crate::strided::advise_huge;
use crate::{Error, Layout, Memory, Pending, Pinned, Pod, Result, Sink, View, batch};

impl Stream {
    /// See [`View::read`].
    pub fn read<T: Pod>(&self, src: &View<'_, T>) -> Result<Pending<Pinned<T>>> {
        let operand = self.operand(src.unwatched()?, Access::Read)?;
        let block = self.engine().allocate_host(src.bytes(), align_of::<T>())?;
        let work =
            self.copying::<T>(&src.region, &Region::host(block.place(), Layout::flat(src.len())))?;
        // SAFETY: the view is of the operand, and the copy writes all of the result.
        unsafe { Ok(self.start(work, &[operand])?.giving(Pinned::from_block(block, src.len()))) }
    }

    /// See [`View::to_vec`].
    pub fn to_vec<T: Pod>(&self, src: &View<'_, T>) -> Result<Pending<Vec<T>>> {
        let operand = self.operand(src.unwatched()?, Access::Read)?;
        let (mut out, len) = (PodVec(empty_vec::<T>(src.len())?), src.len());
        advise_huge(out.0.as_mut_ptr().cast(), src.bytes());
        let dst = Region::host(Place::host(out.0.as_mut_ptr()), Layout::flat(len));
        let walk = Walk::between(&src.region.layout, &dst.layout, size_of::<T>())?;
        let work = Work::Copy { path: self.path(&src.region, &dst), walk, fresh: true };
        // SAFETY: the view is of the operand, and the result owns the capacity.
        let started = unsafe { self.start(work, &[operand]) }?;
        Ok(started.making((out, len), |outcome, (mut out, len), ()| {
            // SAFETY: the copy has written this many.
            outcome.map(|()| unsafe { out.0.set_len(len) }).map(|()| out.0)
        }))
    }

    /// Reads into `sink`, which the result gives back. Shapes match as in
    /// [`ViewMut::copy_from`](crate::ViewMut::copy_from).
    pub fn read_into<T: Pod, S: Sink<T>>(&self, src: &View<'_, T>, sink: S) -> Owning<S, S> {
        self.download(src, sink, |src, dst| self.copying::<T>(src, dst))
    }

    /// Copies blocks into `sink`, which the result gives back. See
    /// [`ViewMut::copy_blocks`](crate::ViewMut::copy_blocks).
    pub fn read_blocks<T: Pod, S: Sink<T>>(
        &self,
        src: &View<'_, T>,
        sink: S,
        pairs: &[(usize, usize)],
    ) -> Owning<S, S> {
        self.download(src, sink, |src, dst| self.picking::<T>(src, dst, pairs))
    }

    /// See [`Device::read_many`](crate::Device::read_many).
    pub fn read_many<T: Pod>(&self, views: &[View<'_, T>]) -> Result<Pending<Vec<Pinned<T>>>> {
        if views.iter().any(|view| view.region.owner.is_none()) {
            return Err(Error::BorrowedHostMemory);
        }
        let (mut block, pieces, operands) = batch::packed(self.engine(), views, Memory::Pinned)?;
        // SAFETY: the views are of operands, and the batch writes all of each part.
        unsafe {
            let started = self.start(self.packing(pieces)?, &operands)?;
            Ok(started.giving(batch::parts(&mut block, views, Pinned::from_block)))
        }
    }

    /// `work` makes a checked copy between the two regions.
    fn download<T: Pod, S: Sink<T>>(
        &self,
        src: &View<'_, T>,
        mut sink: S,
        work: impl FnOnce(&Region<'_>, &Region<'_>) -> Result<Work>,
    ) -> Owning<S, S> {
        let started = host::view_mut(&mut sink).and_then(|dst| {
            let operand = self.operand(src.unwatched()?, Access::Read)?;
            // SAFETY: the view is of the operand, and the result owns the sink.
            Ok((unsafe { self.start(work(&src.region, &dst.region)?, &[operand]) }?, ()))
        });
        owning(started, sink, S::FOREIGN, |(), sink| sink)
    }
}
