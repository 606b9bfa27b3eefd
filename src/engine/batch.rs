//! Many copies that may run in any order, since none writes what another touches.

use crate::Result;
use crate::backend::Place;
use crate::layout::{Axes, Axis, Walk};

/// Makes pieces on demand, so that the first can move while the others are made.
pub(crate) trait Pieces {
    fn left(&self) -> usize;

    /// Those of all pieces, before any is made.
    fn bytes(&self) -> usize;

    /// `count` is at most what is left.
    fn push_next(&mut self, count: usize, batch: &mut Batch) -> Result<()>;
}

#[derive(Default)]
pub(crate) struct Batch {
    pub(super) pieces: Vec<Piece>,
    /// Those of all pieces. Neighbours with the same axes share them.
    axes: Vec<Axis>,
    bytes: usize,
}

/// A walk from the start of each place.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub src: Place,
    pub dst: Place,
    pub run: usize,
    /// Where its axes start in the batch's, and how many it has.
    pub axes: (usize, usize),
}

impl Batch {
    /// Replaces its pieces with the next `count` of `source`.
    pub fn refill(&mut self, source: &mut impl Pieces, count: usize) -> Result<()> {
        self.pieces.clear();
        self.axes.clear();
        self.bytes = 0;
        self.pieces.reserve(count);
        source.push_next(count, self)
    }

    pub fn of(mut source: impl Pieces) -> Result<Self> {
        let (mut batch, count) = (Self::default(), source.left());
        batch.refill(&mut source, count).map(|()| batch)
    }

    /// Adds a reduced walk, as part of the last piece if it continues that on both sides.
    #[inline]
    pub fn push(&mut self, src: Place, dst: Place, walk: &Walk) {
        if walk.run == 0 {
            return;
        }
        self.bytes = self.bytes.saturating_add(walk.bytes());
        let (src, dst, run) = (src.moved(walk.src), dst.moved(walk.dst), walk.run);
        let last = self.pieces.last_mut();
        let axes = match last.filter(|last| self.axes[last.axes.0..][..last.axes.1] == *walk.axes) {
            Some(last)
                if last.src.moved(last.run as isize) == src
                    && last.dst.moved(last.run as isize) == dst =>
            {
                return last.run += run;
            }
            Some(last) => last.axes,
            None => {
                self.axes.extend_from_slice(&walk.axes);
                (self.axes.len() - walk.axes.len(), walk.axes.len())
            }
        };
        self.pieces.push(Piece { src, dst, run, axes });
    }

    /// Its bytes, or more once it has lost pieces.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn axes(&self, piece: &Piece) -> &[Axis] {
        &self.axes[piece.axes.0..][..piece.axes.1]
    }

    #[inline]
    pub(super) fn size(&self, piece: &Piece) -> usize {
        self.axes(piece).iter().fold(piece.run, |size, axis| size * axis.len)
    }

    #[inline]
    pub(super) fn walk(&self, piece: &Piece) -> Walk {
        match self.axes(piece) {
            [] => Walk::dense(piece.run),
            // A run that has grown may have closed its gaps.
            axes => Walk { axes: Axes::from_slice(axes), ..Walk::dense(piece.run) }.reduce(),
        }
    }
}
