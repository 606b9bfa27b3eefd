//! Copies from device memory down to the ring and up again: between GPUs that do not reach each
//! other, and within one that has no kernels.

use super::Engine;
use super::batch::{Batch, Piece};
use super::batched::{SMALL_PIECE, next_round};
use super::feed::Feed;
use super::track::Track;
use crate::Result;
use crate::backend::Place;
use crate::plan::{Means, QUEUED_CALLS, STAGING, Wire, relay_chunk};
use crate::pool::Room;

pub(super) struct Relay<'a> {
    from: (&'a Engine, Means),
    to: (&'a Engine, Means),
}

impl<'a> Relay<'a> {
    pub fn new([from, to]: [&'a Engine; 2], [down, up]: [Means; 2]) -> Self {
        // The ring is the source's, and is mapped only if that maps memory.
        Self { from: (from, down), to: (to, Means { mapped: up.mapped && down.mapped, ..up }) }
    }

    /// Each chunk goes up while the next comes down.
    ///
    /// # Safety
    /// As for `Path::copy`, and each side is its engine's device memory.
    pub unsafe fn copy(&self, src: Place, dst: Place, wire: &Wire) -> Result<()> {
        let Self { from: (from, down), to: (to, up) } = self;
        let (chunk_bytes, size) = relay_chunk(wire.bytes());
        let lanes = (0..wire.bytes().div_ceil(chunk_bytes).min(2))
            .map(|_| Ok((Track::new(to, *up, 0)?, from.host_staging(size)?)));
        let lanes: Vec<_> = lanes.collect::<Result<_>>()?;
        let mut feeds: Vec<_> =
            lanes.iter().map(|(track, _)| Feed::new(track, Room::Make)).collect();
        for (chunk, lane) in wire.chunks(|_| chunk_bytes).zip((0..lanes.len()).cycle()) {
            let (feed, host, unpack) = (&mut feeds[lane], lanes[lane].1.place(), chunk.unpack());
            feed.drain()?;
            feed.room = QUEUED_CALLS;
            // SAFETY: the staging holds the chunk, is idle, and outlives the feed. The rest is the
            // caller's promise.
            unsafe {
                from.copy_with(down, src, host, &chunk.pack())?;
                if !feed.copy(host, dst, &unpack)? {
                    to.copy_with(up, host, dst, &unpack)?;
                }
            }
        }
        feeds.iter_mut().try_for_each(Feed::drain)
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
                let (pack, unpack) = next_round(&mut small, staging.place(), STAGING[size].bytes);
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
