//! One side of a copy, whatever its element type, and the checks on a pair of them.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::engine::{Block, Engine, Path};
use crate::layout::{Walk, byte_size, element_size};
use crate::order::Access;
use crate::plan::progress_steps;
use crate::progress::Watcher;
use crate::{Error, Layout, Plan, Progress, Result};

#[derive(Clone)]
pub(crate) struct Region<'a> {
    /// The block of the buffer that this is. A host slice has none.
    pub owner: Option<&'a Block>,
    /// How writing it affects that block.
    pub write: Access,
    /// It is host memory whose user keeps it for as long as a stream needs it.
    pub kept: bool,
    pub place: Place,
    pub layout: Layout,
}

impl Region<'_> {
    #[inline]
    pub fn host(place: Place, layout: Layout) -> Self {
        Self { owner: None, write: Access::Write, kept: false, place, layout }
    }

    /// Host memory around `base`, in which positions may be negative.
    #[inline(always)]
    pub fn around<T>(base: *const T, layout: Layout) -> Result<Self> {
        let (size, reach) = (element_size::<T>()? as i128, layout.reach());
        let [start, end] =
            [reach.start, reach.end].map(|at| base.addr() as i128 + at as i128 * size);
        let bytes = byte_size::<T>(layout.len())?;
        if bytes > 0
            && (base.is_null()
                || start <= 0
                || end > usize::MAX as i128
                || end - start.min(base.addr() as i128) > isize::MAX as i128)
        {
            return Err(Error::BadAddress { address: base.addr(), bytes });
        }
        Ok(Self::host(Place::host(base), layout))
    }

    /// The owner's, or for host memory a CPU device that the process shares.
    pub fn engine(&self) -> &Engine {
        self.owner.map_or_else(|| Engine::shared_host(), Block::engine)
    }

    /// Fails if it is on another device.
    #[inline]
    pub fn check_device(&self, engine: &Engine) -> Result<()> {
        self.owner.map_or(Ok(()), |owner| engine.check_home(owner.engine()))
    }

    /// Waits until no stream is in the way of `access`.
    #[inline]
    pub fn settle(&self, access: Access) -> Result<()> {
        self.owner.map_or(Ok(()), |block| block.settle(access))
    }

    /// Notes that a blocking call has written all of it.
    #[inline]
    pub fn written(&self) -> Result<()> {
        self.owner.map_or(Ok(()), |block| block.finish(self.write))
    }

    /// The walk that writes one element of `element` bytes to all of it.
    pub fn fill_walk(&self, element: usize) -> Result<Walk> {
        Walk::between(&Layout::new(&[self.layout.len()], &[0], 0)?, &self.layout, element)
    }

    /// Copies elements of `element` bytes from `src`.
    ///
    /// # Safety
    /// Both layouts are within their memory, and this one is distinct. The source is initialised
    /// and not written meanwhile; nothing else touches the destination. Streams aside, that is.
    pub unsafe fn copy_from(
        &self,
        src: &Region<'_>,
        element: usize,
        watcher: Option<Watcher<'_>>,
    ) -> Result<()> {
        let path = self.path_from(src);
        let mut walk = Walk::dense(0);
        walk.pair(&src.layout, &self.layout, element)?;
        src.settle(Access::Read)?;
        self.settle(self.write)?;
        path.count(walk.bytes(), |taken| {
            // SAFETY: the caller's promise, and no stream is in the way.
            let mut copy = |walk: &Walk| unsafe { path.copy(walk, false, taken) };
            let Some(watcher) = watcher.filter(|_| walk.run > 0) else {
                return copy(&walk);
            };
            // The watcher runs between whole copies, so nothing is under way if it panics or cancels.
            let (mut done, total) = (0, walk.bytes());
            for step in &progress_steps(&walk, src.owner.is_none() && self.owner.is_some(), element)
            {
                copy(step)?;
                done += step.bytes();
                if watcher(Progress { done, total }).is_break() && done < total {
                    return Err(Error::Cancelled { done, total });
                }
            }
            Ok(())
        })?;
        self.written()
    }

    pub fn plan_from(&self, src: &Region<'_>, element: usize) -> Result<Plan> {
        Plan::new(
            self.path_from(src).to_owned(),
            Walk::between(&src.layout, &self.layout, element)?,
        )
    }

    #[inline]
    pub fn path_from<'e>(&'e self, src: &'e Region<'_>) -> Path<&'e Engine> {
        match (src.owner, self.owner) {
            (Some(from), Some(to)) => {
                let mut path = Path::between(from.engine(), src.place, to.engine(), self.place);
                path.private = path.other.is_some() && (from.is_private() || to.is_private());
                path
            }
            (Some(from), None) => Path::within(from.engine(), src.place, self.place),
            (None, _) => Path::within(self.engine(), src.place, self.place),
        }
    }
}
