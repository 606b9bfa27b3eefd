//! Which other devices' memory an engine reaches. The driver's word for it is not enough: behind
//! a broken IOMMU, a copy between GPUs reports success and delivers nothing.

use super::Engine;
use crate::backend::Place;
use crate::layout::{Axis, Walk};
use crate::pool::Room;
use crate::{Error, Memory, Result, lock};
use std::sync::Arc;

/// The words in a proof.
const LEN: usize = 1024;

impl Engine {
    /// Whether each one's memory is to the other as its own.
    #[inline]
    pub fn is_at_home_with(&self, other: &Self) -> bool {
        self.domain == other.domain
    }

    /// Whether each can use the other's markers and pinned memory.
    pub(super) fn is_akin_to(&self, other: &Self) -> bool {
        self.is_at_home_with(other) || (self.cuda().is_ok() && other.cuda().is_ok())
    }

    /// Fails unless `owner` is at home with it.
    #[inline]
    pub fn check_home(&self, owner: &Self) -> Result<()> {
        let wrong = || Error::WrongDevice { found: owner.info().id, expected: self.info().id };
        if self.is_at_home_with(owner) { Ok(()) } else { Err(wrong()) }
    }

    /// Enables and proves it, the first time.
    pub fn reaches(&self, peer: &Self) -> Result<bool> {
        self.backend.check().and_then(|()| peer.backend.check())?;
        if self.is_at_home_with(peer) || self.means.host || peer.means.host {
            return Ok(self.is_at_home_with(peer));
        }
        // It holds for as long as the peer keeps its context.
        let key = Arc::downgrade(&peer.0.0);
        if let Some(&(_, known)) = lock(&self.peers).iter().find(|(it, _)| it.ptr_eq(&key)) {
            return Ok(known);
        }
        let connected = self.backend.connect(&*peer.backend)?;
        let Some(proved) = (if connected { self.prove(peer)? } else { Some(false) }) else {
            return Ok(false);
        };
        event!(INFO, device = %self.info().id, peer = %peer.info().id, connected, proved, "peer access");
        let mut peers = lock(&self.peers);
        peers.retain(|(it, _)| it.strong_count() > 0);
        peers.push((key, proved));
        Ok(proved)
    }

    /// Reads and writes the peer's memory, by DMA and by a kernel. `None` if there is no room to.
    fn prove(&self, peer: &Self) -> Result<Option<bool>> {
        let spare = |engine: &Self| engine.spare(Memory::Device, 4 * LEN, 4, Room::Make);
        let (Some(near), Some(far)) = (spare(self)?, spare(peer)?) else { return Ok(None) };
        let (whole, sent) = (Walk::dense(4 * LEN), std::array::from_fn::<_, LEN, _>(|i| !i as u32));
        let (mut reversed, mut backwards) =
            (Walk { src: 4 * LEN as isize - 4, ..Walk::dense(4) }, sent);
        reversed.axes.push(Axis { len: LEN, src: -4, dst: 4 });
        backwards.reverse();
        let walks = [(&whole, &sent), (&reversed, &backwards)];
        for &(walk, expected) in &walks[..1 + usize::from(self.has_kernels()?)] {
            for (src, dst) in [(&far, &near), (&near, &far)] {
                let mut arrived = [0u32; LEN];
                // SAFETY: all of this memory is ours and holds the walks, and the peer is connected.
                unsafe {
                    src.engine().copy(Place::host(sent.as_ptr()), src.place(), &whole)?;
                    dst.engine().set(dst.place(), 4 * LEN, 0)?;
                    self.copy(src.place(), dst.place(), walk)?;
                    dst.engine().copy(dst.place(), Place::host(arrived.as_mut_ptr()), &whole)?;
                }
                if arrived != *expected {
                    return Ok(Some(false));
                }
            }
        }
        Ok(Some(true))
    }
}
