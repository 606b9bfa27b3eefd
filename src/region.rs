//! One side of a copy, whatever its element type, and the checks on a pair of them.
#![allow(unsafe_code)]

use crate::backend::Place;
use crate::engine::Engine;
use crate::layout::Walk;
use crate::plan::progress_steps;
use crate::progress::Watcher;
use crate::{Error, Layout, Plan, Progress, Result};
use std::sync::{Arc, LazyLock};

#[derive(Clone)]
pub(crate) struct Region<'a> {
    /// The engine whose device memory this is. Host memory has none.
    pub owner: Option<&'a Arc<Engine>>,
    pub place: Place,
    pub layout: Layout,
}

impl Region<'_> {
    /// `len` dense elements of host memory.
    #[inline]
    pub fn host(place: Place, len: usize) -> Self {
        Self { owner: None, place, layout: Layout::flat(len) }
    }

    /// The owner, or for host memory a CPU device that the process shares.
    pub fn engine(&self) -> &Arc<Engine> {
        static HOST: LazyLock<Arc<Engine>> = LazyLock::new(Engine::host);
        self.owner.unwrap_or_else(|| &HOST)
    }

    /// Copies elements of `element` bytes from `src`.
    ///
    /// # Safety
    /// Both layouts are within their memory, and this one is distinct. The source is initialised
    /// and not written meanwhile; nothing else touches the destination.
    pub unsafe fn copy_from(
        &self,
        src: &Region<'_>,
        element: usize,
        watcher: Option<Watcher<'_>>,
    ) -> Result<()> {
        let engine = self.engine_with(src)?;
        let mut walk = Walk::dense(0);
        walk.pair(&src.layout, &self.layout, element)?;
        // SAFETY: the caller's promise. Each side is host memory or on the engine's device.
        let copy = |walk: &Walk| unsafe { engine.copy(src.place, self.place, walk) };
        let Some(watcher) = watcher.filter(|_| walk.run > 0) else {
            return copy(&walk);
        };
        // The watcher runs between whole copies, so nothing is under way if it panics or cancels.
        let (mut done, total) = (0, walk.bytes());
        for step in &progress_steps(&walk, src.owner.is_none() && self.owner.is_some(), element) {
            copy(step)?;
            done += step.bytes();
            if watcher(Progress { done, total }).is_break() && done < total {
                return Err(Error::Cancelled { done, total });
            }
        }
        Ok(())
    }

    pub fn plan_from(&self, src: &Region<'_>, element: usize) -> Result<Plan> {
        let engine = self.engine_with(src)?;
        engine.plan(src.place, self.place, Walk::between(&src.layout, &self.layout, element)?)
    }

    /// The engine that reaches both sides.
    fn engine_with<'e>(&'e self, src: &'e Region<'_>) -> Result<&'e Arc<Engine>> {
        match (src.owner, self.owner) {
            (Some(from), Some(to)) if from.info().id != to.info().id => {
                Err(Error::ForeignDevice { src: from.info().id, dst: to.info().id })
            }
            (Some(from), None) => Ok(from),
            _ => Ok(self.engine()),
        }
    }
}
