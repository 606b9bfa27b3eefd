//! Runs a batch to its end. Small pieces that need the host share rounds through the ring.

use super::Engine;
use super::batch::{Batch, Piece, Pieces};
use super::feed::Feed;
use super::staging::Staging;
use super::track::Track;
use crate::backend::{Place, aligned_for};
use crate::layout::Walk;
use crate::plan::{COLD_BYTES, Means, QUEUED_CALLS, STAGING, Wire, next_table};
use crate::pool::Room;
use crate::strided::Pass;
use crate::{Memory, Result};
use std::iter::Peekable;

/// A larger piece is worth the threads and the ring on its own.
pub(super) const SMALL_PIECE: usize = STAGING[0].bytes;

/// One of the two rounds that are under way.
struct Round<'a> {
    /// First, so that it is drained before its memory is given up.
    feed: Feed<'a>,
    staging: Option<Staging>,
    /// What the host will unpack.
    arriving: Batch,
}

impl Engine {
    /// Calls `meanwhile` when the device has its share. When it returns, nothing touches any piece.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), for all pieces together. The engine is a GPU's.
    pub(super) unsafe fn batch(
        &self,
        mut source: impl Pieces,
        meanwhile: impl FnOnce(),
    ) -> Result<()> {
        self.backend.check()?;
        let track = Track::new(self, self.means, 0)?;
        let (mut feed, mut part, mut rest, mut sent) =
            (Feed::new(&track, Room::Make), Batch::default(), Batch::default(), 0);
        // SAFETY: the caller's promise outlasts the feed.
        unsafe {
            while let count @ 1.. = source.left().min(next_table(sent)) {
                part.refill(&mut source, count)?;
                for piece in feed.all(&part)? {
                    rest.push(piece.src, piece.dst, &part.walk(&piece));
                }
                sent += count;
            }
            meanwhile();
            feed.yield_words()?;
            self.leftovers(&self.means, &rest, &rest.pieces)?;
        }
        feed.drain()
    }

    /// # Safety
    /// As for [`batch`](Self::batch).
    pub(super) unsafe fn batch_with(&self, means: &Means, batch: &Batch) -> Result<()> {
        self.backend.check()?;
        if means.host {
            // SAFETY: the caller's promise; the host reaches all of a host's memory.
            unsafe { self.on_host(batch, &batch.pieces, None) };
            return Ok(());
        }
        let track = Track::new(self, *means, 0)?;
        let mut feed = Feed::new(&track, Room::Make);
        // SAFETY: the caller's promise outlasts the feed.
        unsafe {
            let rest = feed.all(batch)?;
            feed.yield_words()?;
            self.leftovers(means, batch, &rest)?;
        }
        feed.drain()
    }

    /// Copies the pieces that a feed has put aside.
    ///
    /// # Safety
    /// As for [`one_by_one`](Self::one_by_one).
    unsafe fn leftovers(&self, means: &Means, batch: &Batch, pieces: &[Piece]) -> Result<()> {
        let [mut up, mut down, mut host, mut alone] = [const { Vec::new() }; 4];
        for &piece in pieces {
            let small = batch.size(&piece) <= SMALL_PIECE;
            match [piece.src.memory, piece.dst.memory].map(|it| it == Memory::Device) {
                [false, false] => host.push(piece),
                [false, true] if small => up.push(piece),
                [true, false] if small => down.push(piece),
                _ => alone.push(piece),
            }
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.on_host(batch, &host, None);
            self.rounds(means, batch, &up, true)?;
            self.rounds(means, batch, &down, false)?;
            self.one_by_one(means, batch, &alone)
        }
    }

    /// # Safety
    /// As for [`batch`](Self::batch), for these pieces of it.
    unsafe fn one_by_one(&self, means: &Means, batch: &Batch, pieces: &[Piece]) -> Result<()> {
        // SAFETY: the caller's promise.
        let copy = |it: &Piece| unsafe { self.copy_with(means, it.src, it.dst, &batch.walk(it)) };
        pieces.iter().try_for_each(copy)
    }

    /// # Safety
    /// As for [`one_by_one`](Self::one_by_one), and the host reaches both sides.
    unsafe fn on_host(&self, batch: &Batch, pieces: &[Piece], pass: Option<Pass>) {
        let size = |it: &Piece| batch.size(it);
        // SAFETY: the caller's promise.
        let copy = |it: &Piece| unsafe {
            self.copier.copy(it.src.pointer(0), it.dst.pointer(0), &batch.walk(it), pass);
        };
        let bytes = pieces.iter().map(size).filter(|&size| size <= SMALL_PIECE).sum();
        self.copier.share(pieces.len(), bytes, &|part| {
            pieces[part].iter().filter(|it| size(it) <= SMALL_PIECE).for_each(copy);
        });
        pieces.iter().filter(|it| size(it) > SMALL_PIECE).for_each(copy);
    }

    /// # Safety
    /// As for [`one_by_one`](Self::one_by_one). The pieces are small, and cross the link one way.
    unsafe fn rounds(
        &self,
        means: &Means,
        batch: &Batch,
        pieces: &[Piece],
        upload: bool,
    ) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        let size = usize::from(batch.bytes() > COLD_BYTES && self.copier.threads() > 1);
        let pass = Some(Pass { drains: !upload, crew: false, sustained: false });
        let tracks = [Track::new(self, *means, 0)?, Track::new(self, *means, 0)?];
        let mut rounds = tracks.each_ref().map(|track| Round {
            feed: Feed::new(track, Room::Make),
            staging: None,
            arriving: Batch::default(),
        });
        let mut pieces = pieces.iter().map(|piece| (piece, batch.walk(piece))).peekable();
        // SAFETY: the caller's promise outlasts the rounds. A round's staging is its own, each piece
        // has a part of it, and the host touches it only while the round's feed is drained.
        unsafe {
            let finish = |round: &mut Round<'_>| {
                let arrived = std::mem::take(&mut round.arriving);
                round.feed.drain().map(|()| self.on_host(&arrived, &arrived.pieces, pass))
            };
            while pieces.peek().is_some() {
                rounds.swap(0, 1);
                let round = &mut rounds[0];
                finish(round)?;
                let staging = match &round.staging {
                    Some(staging) => staging.place(),
                    None => round.staging.insert(self.host_staging(size)?).place(),
                };
                let (pack, unpack) = next_round(&mut pieces, staging, STAGING[size].bytes);
                let link = if upload {
                    self.on_host(&pack, &pack.pieces, pass);
                    unpack
                } else {
                    round.arriving = unpack;
                    pack
                };
                self.one_by_one(means, &link, &round.feed.all(&link)?)?;
            }
            rounds.iter_mut().rev().try_for_each(finish)
        }
    }
}

/// Takes as many small pieces as fit `bytes` of staging. Returns their ways there, and on from there.
pub(super) fn next_round<'a>(
    pieces: &mut Peekable<impl Iterator<Item = (&'a Piece, Walk)>>,
    staging: Place,
    bytes: usize,
) -> (Batch, Batch) {
    let (mut pack, mut unpack, mut used) = (Batch::default(), Batch::default(), 0);
    let start = |used, walk: &Walk| aligned_for(used, walk.bytes(), 1);
    while let Some((piece, walk)) =
        pieces.next_if(|(_, walk)| start(used, walk) + walk.bytes() <= bytes)
    {
        let at = start(used, &walk);
        split(piece, &walk, staging.moved(at as isize), &mut pack, &mut unpack);
        used = at + walk.bytes();
    }
    (pack, unpack)
}

/// Adds the two halves of a piece's way through its dense form.
fn split(piece: &Piece, walk: &Walk, dense: Place, pack: &mut Batch, unpack: &mut Batch) {
    if walk.axes.is_empty() {
        pack.push(piece.src, dense, walk);
        unpack.push(dense, piece.dst, walk);
    } else {
        let wire = Wire::in_dst_order(walk);
        pack.push(piece.src, dense, &wire.pack());
        unpack.push(dense, piece.dst, &wire.unpack());
    }
}

impl Feed<'_> {
    /// Lets the host write beside its pieces, which may share a word with them.
    fn yield_words(&mut self) -> Result<()> {
        if self.track.means.word > 1 { self.drain() } else { Ok(()) }
    }

    /// Submits all that it can, and returns the rest. It waits where tables would pile up.
    ///
    /// # Safety
    /// As for [`batch`](Self::batch).
    unsafe fn all(&mut self, batch: &Batch) -> Result<Vec<Piece>> {
        let (mut next, mut aside) = (0, Vec::new());
        while next < batch.pieces.len() {
            if self.room == 0 {
                if self.holds_blocks() {
                    self.drain()?;
                }
                self.room = QUEUED_CALLS;
            }
            // SAFETY: the caller's promise.
            next = unsafe { self.batch(batch, next, &mut aside) }?;
        }
        Ok(aside)
    }
}
