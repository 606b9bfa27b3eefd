//! Managed memory, and what stands in for it where the host could not touch it safely.

use super::{Block, Engine, Work};
use crate::backend::Place;
use crate::memory::Kind;
use crate::{Advice, Advised, Capabilities, DeviceId, Result};
use std::ops::Range;

/// Advice holds for whole pages, so no two blocks share one. This is the largest of any host.
const PAGE: usize = 64 << 10;

impl Engine {
    /// With no advice, and not yet zeroed. The arguments are as for `allocate`.
    pub fn allocate_managed(&self, bytes: usize, align: usize) -> Result<Block> {
        if !self.info().capabilities.contains(Capabilities::CONCURRENT_ACCESS) {
            return self.allocate(Kind::Pinned, bytes, align);
        }
        let pages = bytes.next_multiple_of(PAGE.max(align)).min(isize::MAX as usize);
        let block = self.allocate(Kind::Managed, pages, align)?;
        if bytes > 0 {
            self.backend.unadvise(block.place(), bytes)?;
        }
        Ok(block)
    }
}

impl Block {
    /// Where `range` starts, if the driver takes advice on it that names `device`.
    fn advisable(&self, range: &Range<usize>, device: Option<DeviceId>) -> Result<Option<Place>> {
        let backend = &self.engine().backend;
        backend.check()?;
        let takes = backend.takes_advice(device.unwrap_or(DeviceId::Cpu))?;
        let applies = takes && self.kind() == Some(Kind::Managed) && !range.is_empty();
        Ok(applies.then(|| self.place().moved(range.start as isize)))
    }

    /// Returns whether it was applied. Here and below, `range` is of bytes within the block.
    pub fn advise(&self, range: Range<usize>, advice: Advice, set: bool) -> Result<bool> {
        let Some(place) = self.advisable(&range, advice.device())? else { return Ok(false) };
        self.engine().backend.advise(place, range.len(), advice, set).map(|()| true)
    }

    pub fn advised(&self, range: Range<usize>) -> Result<Advised> {
        let Some(place) = self.advisable(&range, None)? else { return Ok(Advised::default()) };
        self.engine().backend.advised(place, range.len())
    }

    /// `None` if there is nothing to move.
    pub fn prefetch(&self, range: Range<usize>, to: DeviceId) -> Result<Option<Work>> {
        let place = self.advisable(&range, Some(to))?;
        Ok(place.map(|place| Work::Prefetch { place, len: range.len(), to }))
    }
}
