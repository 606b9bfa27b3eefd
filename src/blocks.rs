//! Blocks by index: checking the pairs, and making their pieces.

use crate::backend::Place;
use crate::engine::{Batch, Pieces};
use crate::layout::Walk;
use crate::{Error, Layout, Result};
use std::collections::HashSet;

/// Checked pairs of blocks, of which none is written twice.
pub(crate) struct Pairs<'a> {
    pairs: &'a [(usize, usize)],
    /// The source, then the destination, each with the bytes from one block to the next.
    sides: [(Place, isize); 2],
    /// The copy of the first block to the first.
    walk: Walk,
}

impl<'a> Pairs<'a> {
    pub fn new(
        [src, dst]: [(Place, &Layout); 2],
        pairs: &'a [(usize, usize)],
        element: usize,
    ) -> Result<Self> {
        let (from, to) = (Blocks::new(src.1, dst.1)?, Blocks::new(dst.1, src.1)?);
        // A step that overflows is one of a single block, and is never taken.
        let step = |blocks: &Blocks| blocks.step.wrapping_mul(element as isize);
        let sides = [(src.0, step(&from)), (dst.0, step(&to))];
        let none = Self { pairs: &[], sides, walk: Walk::dense(0) };
        if pairs.is_empty() {
            return Ok(none);
        }
        from.check("source", pairs.iter().map(|pair| pair.0))?;
        let last = to.check("destination", pairs.iter().map(|pair| pair.1))?;
        let walk = Walk::between(&from.first, &to.first, element)?;
        if walk.run == 0 {
            return Ok(none);
        }
        match duplicate(pairs.iter().map(|pair| pair.1), last) {
            Some(index) => Err(Error::DuplicateBlock { index }),
            None => Ok(Self { pairs, sides, walk }),
        }
    }
}

impl Pieces for Pairs<'_> {
    fn left(&self) -> usize {
        self.pairs.len()
    }

    fn bytes(&self) -> usize {
        self.pairs.len() * self.walk.bytes()
    }

    fn push_next(&mut self, count: usize, batch: &mut Batch) -> Result<()> {
        let block =
            |(first, step): (Place, isize), index: usize| first.moved(index as isize * step);
        for &(from, to) in self.pairs.split_off(..count).unwrap_or_default() {
            batch.push(block(self.sides[0], from), block(self.sides[1], to), &self.walk);
        }
        Ok(())
    }
}

/// A region as a row of blocks.
struct Blocks {
    count: usize,
    /// The elements from one to the next.
    step: isize,
    first: Layout,
}

impl Blocks {
    /// `other` is the layout on the other side of the copy.
    fn new(layout: &Layout, other: &Layout) -> Result<Self> {
        let (shape, strides, offset) = (layout.shape(), layout.strides(), layout.offset());
        Ok(match (shape, strides) {
            (&[len], &[stride]) if other.shape().len() > 1 => {
                let size = Layout::row_len(other.shape())?;
                // Empty blocks are never out of range.
                let count = len.checked_div(size).unwrap_or(usize::MAX);
                let first = Layout::new(&[size], &[if count > 0 { stride } else { 0 }], offset)?;
                Self { count, step: stride.wrapping_mul(size as isize), first }
            }
            ([count, shape @ ..], [step, strides @ ..]) => {
                Self { count: *count, step: *step, first: Layout::new(shape, strides, offset)? }
            }
            _ => return Err(Error::NoSuchAxis { axis: 0, rank: 0 }),
        })
    }

    fn check(&self, side: &'static str, indices: impl Iterator<Item = usize>) -> Result<usize> {
        match indices.max().unwrap_or(0) {
            index if index < self.count => Ok(index),
            index => Err(Error::NoSuchBlock { side, index, len: self.count }),
        }
    }
}

/// An index that occurs twice. None is above `last`.
fn duplicate(mut indices: impl ExactSizeIterator<Item = usize>, last: usize) -> Option<usize> {
    // A bit for each index is fastest, unless they are few and far apart.
    if last / 64 > 16 * indices.len() {
        let mut named = HashSet::new();
        return indices.find(|&index| !named.insert(index));
    }
    let mut named = vec![0u64; last / 64 + 1];
    indices.find(|&index| {
        let (word, bit) = (&mut named[index / 64], 1 << (index % 64));
        *word ^= bit;
        *word & bit == 0
    })
}
