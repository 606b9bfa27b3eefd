//! Many copies as one transfer: checking them, and the blocking calls.
#![allow(unsafe_code)]

use crate::backend::aligned_for;
use crate::engine::{Batch, Block, Engine};
use crate::layout::{Walk, byte_size};
use crate::order::Access;
use crate::region::Region;
use crate::{Buffer, Device, Error, Layout, Memory, Pinned, Pod, Result, View};
use std::collections::HashSet;

impl Device {
    /// [Reads](View::read) many views of this device as one transfer.
    ///
    /// The results are parts of one block, which goes back to the pool when all of them are gone.
    pub fn read_many<T: Pod>(&self, views: &[View<'_, T>]) -> Result<Vec<Pinned<T>>> {
        self.copy_many(views, Memory::Pinned, Pinned::from_block)
    }

    /// Copies many views, of the host or of this device, into new buffers as one transfer.
    ///
    /// The buffers are parts of one block, which goes back to the pool when all of them are gone.
    pub fn upload_many<T: Pod>(&self, views: &[View<'_, T>]) -> Result<Vec<Buffer<T>>> {
        self.copy_many(views, Memory::Device, Buffer::from_block)
    }

    /// `make` is the `from_block` of that memory.
    fn copy_many<T: Pod, R>(
        &self,
        views: &[View<'_, T>],
        memory: Memory,
        make: unsafe fn(Block, usize) -> R,
    ) -> Result<Vec<R>> {
        let (mut block, batch) = packed(self.engine(), views, memory)?;
        views.iter().try_for_each(|view| view.region.settle(Access::Read))?;
        let mut results = Vec::new();
        // SAFETY: the batch reads the views, which no stream writes, and writes each part of the
        // block once. The parts escape only if it succeeds.
        unsafe { self.engine().batch(&batch, || results = parts(&mut block, views, make)) }?;
        Ok(results)
    }
}

/// Where each view starts when they are packed densely, and where it ends.
fn packing<'a, T: Pod>(views: &'a [View<'_, T>]) -> impl Iterator<Item = (usize, usize)> + 'a {
    views.iter().scan(0, |used, view| {
        let start = aligned_for(*used, view.bytes(), align_of::<T>());
        *used = start.saturating_add(view.bytes());
        Some((start, *used))
    })
}

/// A block for all `views`, and the batch that packs them into it.
pub(crate) fn packed<T: Pod>(
    engine: &Engine,
    views: &[View<'_, T>],
    memory: Memory,
) -> Result<(Block, Batch)> {
    views.iter().try_for_each(|view| view.unwatched()?.check_device(engine))?;
    let bytes = byte_size::<u8>(packing(views).last().map_or(0, |(_, end)| end))?;
    let block = match memory {
        Memory::Device => engine.allocate(memory, bytes, align_of::<T>())?,
        _ => engine.allocate_host(bytes, align_of::<T>())?,
    };
    let mut batch = Batch::with_capacity(views.len());
    for (view, (start, _)) in views.iter().zip(packing(views)) {
        let (mut walk, layout) = (Walk::dense(0), view.layout());
        match layout.strides() {
            // The usual piece, which takes less time to cross the link than to pair.
            [1] => {
                (walk.run, walk.src) =
                    (view.bytes(), layout.offset().wrapping_mul(size_of::<T>()) as isize)
            }
            _ => walk.pair(layout, &Layout::flat(view.len()), size_of::<T>())?,
        }
        batch.push(view.region.place, block.place().moved(start as isize), &walk);
    }
    Ok((block, batch))
}

/// The part of `block` for each view.
///
/// # Safety
/// `block` is what [`packed`] gave for these views, and is not used otherwise. `make` is the
/// `from_block` of its memory, and no part is read until the batch has succeeded.
pub(crate) unsafe fn parts<T: Pod, R>(
    block: &mut Block,
    views: &[View<'_, T>],
    make: unsafe fn(Block, usize) -> R,
) -> Vec<R> {
    let mut parts = Vec::with_capacity(views.len());
    // SAFETY: the caller's promise; the parts are aligned, and do not overlap.
    let part =
        |(view, (start, _)): (&View<'_, T>, _)| unsafe { make(block.part(start), view.len()) };
    parts.extend(views.iter().zip(packing(views)).map(part));
    parts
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

/// The batch that copies blocks of elements of `element` bytes. None of it is written twice.
pub(crate) fn blocks(
    src: &Region<'_>,
    dst: &Region<'_>,
    pairs: &[(usize, usize)],
    element: usize,
) -> Result<Batch> {
    let (from, to) =
        (Blocks::new(&src.layout, &dst.layout)?, Blocks::new(&dst.layout, &src.layout)?);
    if pairs.is_empty() {
        return Ok(Batch::default());
    }
    from.check("source", pairs.iter().map(|pair| pair.0))?;
    let last = to.check("destination", pairs.iter().map(|pair| pair.1))?;
    let mut walk = Walk::between(&from.first, &to.first, element)?;
    if walk.run == 0 {
        return Ok(Batch::default());
    }
    if let Some(index) = duplicate(pairs.iter().map(|pair| pair.1), last) {
        return Err(Error::DuplicateBlock { index });
    }
    let (mut batch, start) = (Batch::with_capacity(pairs.len()), (walk.src, walk.dst));
    for &(i, index) in pairs {
        walk.src = start.0 + i as isize * from.step * element as isize;
        walk.dst = start.1 + index as isize * to.step * element as isize;
        batch.push(src.place, dst.place, &walk);
    }
    Ok(batch)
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
