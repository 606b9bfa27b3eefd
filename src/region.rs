//! One side of a copy, whatever its element type, and the checks on a pair of them.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::engine::{Block, Engine, Path};
use crate::layout::Walk;
use crate::order::Access;
use crate::plan::progress_steps;
use crate::progress::Watcher;
use crate::{Error, Layout, Plan, Progress, Result};
use std::sync::LazyLock;

#[derive(Clone)]
pub(crate) struct Region<'a> {
    /// The block of the buffer that this is. A host slice has none.
    pub owner: Option<&'a Block>,
    /// How writing it affects that block.
    pub write: Access,
    pub place: Place,
    pub layout: Layout,
}

impl Region<'_> {
    #[inline]
    pub fn host(place: Place, layout: Layout) -> Self {
        Self { owner: None, write: Access::Write, place, layout }
    }

    /// The owner's, or for host memory a CPU device that the process shares.
    pub fn engine(&self) -> &Engine {
        static HOST: LazyLock<Engine> = LazyLock::new(Engine::host);
        self.owner.map_or_else(|| &*HOST, Block::engine)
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
        })
    }

    pub fn plan_from(&self, src: &Region<'_>, element: usize) -> Result<Plan> {
        Plan::new(
            self.path_from(src).to_owned(),
            Walk::between(&src.layout, &self.layout, element)?,
        )
    }

    #[inline]
    pub fn path_from<'e>(&'e self, src: &'e Region<'_>) -> Path<&'e Engine> {
        match (src.owner.map(Block::engine), self.owner.map(Block::engine)) {
            (Some(from), Some(to)) => Path::between(from, src.place, to, self.place),
            (Some(from), None) => Path::within(from, src.place, self.place),
            (None, _) => Path::within(self.engine(), src.place, self.place),
        }
    }
}
