//! A stream's copies from the host.

use super::{Owning, Stream, owning};
use crate::engine::Work;
use crate::order::Access;
use crate::region::Region;
use crate::{Buffer, Memory, Pod, Result, Source, ViewMut, batch, host};

impl Stream {
    /// Copies `source` into a new buffer. The result has both.
    pub fn upload<T: Pod, S: Source<T>>(&self, source: S) -> Owning<(Buffer<T>, S), S> {
        // SAFETY: the result owns both sides, and the copy writes all of the buffer.
        let started = host::view(&source).and_then(|src| unsafe {
            let mut buffer = Buffer::uninit(self.engine(), src.len())?;
            let work = self.copying::<T>(&src.region, &buffer.as_view_mut().region)?;
            Ok((self.start(work, &[])?, buffer))
        });
        owning(started, source, S::FOREIGN, |buffer, source| (buffer, source))
    }

    /// See [`Device::upload_many`](crate::Device::upload_many). The result has the sources too.
    #[allow(clippy::type_complexity)] // That of `upload`, in the plural.
    pub fn upload_many<T: Pod, S: Source<T>>(
        &self,
        sources: Vec<S>,
    ) -> Owning<(Vec<Buffer<T>>, Vec<S>), Vec<S>> {
        let views: Result<Vec<_>> = sources.iter().map(host::view).collect();
        let started = views.and_then(|views| {
            let (mut block, pieces, _) = batch::packed(self.engine(), &views, Memory::Device)?;
            // SAFETY: the result owns both sides, and the batch writes all of each part.
            unsafe {
                let started = self.start(self.packing(pieces)?, &[])?;
                Ok((started, batch::parts(&mut block, &views, Buffer::from_block)))
            }
        });
        owning(started, sources, S::FOREIGN, |buffers, sources| (buffers, sources))
    }

    /// Copies `source` to `dst`, and gives it back as the result. Shapes match as in
    /// [`ViewMut::copy_from`].
    pub fn write<T: Pod, S: Source<T>>(&self, dst: &mut ViewMut<'_, T>, source: S) -> Owning<S, S> {
        self.send(&dst.region, dst.region.write, source, |src, dst| self.copying::<T>(src, dst))
    }

    /// Copies blocks of `source`, and gives it back as the result. Each pair names a block of
    /// `source` first, as in [`ViewMut::copy_blocks`].
    pub fn write_blocks<T: Pod, S: Source<T>>(
        &self,
        dst: &mut ViewMut<'_, T>,
        source: S,
        pairs: &[(usize, usize)],
    ) -> Owning<S, S> {
        self.send(&dst.region, Access::Write, source, |src, dst| self.picking::<T>(src, dst, pairs))
    }

    /// `dst` is a `ViewMut`'s, and `work` makes a checked copy to it.
    fn send<T: Pod, S: Source<T>>(
        &self,
        dst: &Region<'_>,
        access: Access,
        source: S,
        work: impl FnOnce(&Region<'_>, &Region<'_>) -> Result<Work>,
    ) -> Owning<S, S> {
        let started = host::view(&source).and_then(|src| {
            let operand = self.operand(dst, access)?;
            // SAFETY: the view is of the operand, and the result owns the source.
            Ok((unsafe { self.start(work(&src.region, dst)?, &[operand]) }?, ()))
        });
        owning(started, source, S::FOREIGN, |(), source| source)
    }
}
