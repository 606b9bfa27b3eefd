//! Copies from device memory down to the ring and up again: between GPUs that do not reach each
//! other, and within one that has no kernels.

use super::Engine;
use super::batch::{Batch, Piece};
use super::batched::{SMALL_PIECE, next_round};
use super::feed::Feed;
use super::track::Track;
use crate::backend::Place;
use crate::layout::Walk;
use crate::plan::{LANES, Means, QUEUED_CALLS, STAGING, Wire, relay_chunk};
use crate::pool::Room;
use crate::{Memory, Result};

pub(super) struct Relay<'a> {
    from: (&'a Engine, Means),
    to: (&'a Engine, Means),
}

impl<'a> Relay<'a> {
    pub fn new([from, to]: [&'a Engine; 2], [down, up]: [Means; 2]) -> Self {
        // The ring is the source's, and is mapped only if that maps memory.
        Self { from: (from, down), to: (to, Means { mapped: up.mapped && down.mapped, ..up }) }
    }

    /// What the source's staging is to the destination.
    fn handed(&self, staging: Place) -> Place {
        let akin = self.from.0.is_akin_to(self.to.0);
        Place { memory: if akin { staging.memory } else { Memory::Pageable }, ..staging }
    }

    /// Each chunk goes up while the next comes down, and the one after that is queued.
    ///
    /// # Safety
    /// As for `Path::copy`, and each side is its engine's device memory.
    pub unsafe fn copy(&self, src: Place, dst: Place, wire: &Wire) -> Result<()> {
        let Self { from: (from, down), to: (to, up) } = self;
        let (chunk_bytes, size) = relay_chunk(wire.bytes());
        let count = wire.chunks(|_| chunk_bytes).take(LANES.1).count();
        let lane = |_| {
            Ok(([Track::new(from, *down, 0)?, Track::new(to, *up, 0)?], from.host_staging(size)?))
        };
        let lanes: Vec<_> = (0..count).map(lane).collect::<Result<_>>()?;
        let mut feeds: Vec<_> = lanes
            .iter()
            .map(|(tracks, _)| tracks.each_ref().map(|it| Feed::new(it, Room::Make)))
            .collect();
        let mut arriving = None;
        let chunks = (0..count).cycle().zip(wire.chunks(|_| chunk_bytes));
        // SAFETY: a lane's staging holds any chunk and outlives its feeds, which take turns on it:
        // neighbouring chunks have different lanes. The rest is the caller's promise.
        unsafe {
            for next in chunks.map(Some).chain([None]) {
                if let Some((lane, chunk)) = &next {
                    let [down, up] = &mut feeds[*lane];
                    up.drain()?;
                    start(down, src, lanes[*lane].1.place(), &chunk.pack())?;
                }
                if let Some((lane, chunk)) = std::mem::replace(&mut arriving, next) {
                    let [down, up] = &mut feeds[lane];
                    down.drain()?;
                    start(up, self.handed(lanes[lane].1.place()), dst, &chunk.unpack())?;
                }
            }
        }
        feeds.iter_mut().flatten().try_for_each(Feed::drain)
    }

    /// Small pieces share rounds.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), for all pieces together.
    pub unsafe fn batch(&self, batch: &Batch) -> Result<()> {
        let Self { from: (from, down), to: (to, up) } = self;
        let (small, large): (Vec<&Piece>, _) =
            batch.pieces.iter().partition(|it| batch.size(it) <= SMALL_PIECE);
        let (_, size) = relay_chunk(batch.bytes());
        let staging = from.host_staging(size)?;
        let mut small = small.into_iter().map(|piece| (piece, batch.walk(piece))).peekable();
        // SAFETY: the caller's promise, and each piece of a round has a part of our staging.
        unsafe {
            while small.peek().is_some() {
                let (pack, mut unpack) =
                    next_round(&mut small, staging.place(), STAGING[size].bytes);
                unpack.pieces.iter_mut().for_each(|piece| piece.src = self.handed(piece.src));
                from.batch_with(down, &pack)?;
                to.batch_with(up, &unpack)?;
            }
            drop(staging);
            large
                .iter()
                .try_for_each(|it| self.copy(it.src, it.dst, &Wire::in_dst_order(&batch.walk(it))))
        }
    }
}

/// Submits a copy, or does it if it needs the host.
///
/// # Safety
/// As for `Feed::copy`.
unsafe fn start(feed: &mut Feed<'_>, src: Place, dst: Place, walk: &Walk) -> Result<()> {
    let Track { engine, means, .. } = feed.track;
    feed.room = QUEUED_CALLS;
    // SAFETY: the caller's promise.
    unsafe {
        if feed.copy(src, dst, walk)? { Ok(()) } else { engine.copy_with(means, src, dst, walk) }
    }
}
