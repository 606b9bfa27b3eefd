//! Many views, packed into one block by one transfer.
#![allow(unsafe_code)]

use crate::backend::{Place, aligned_for};
use crate::engine::{Batch, Block, Engine, Path, Pieces};
use crate::layout::{Walk, byte_size};
use crate::order::Access;
use crate::{Buffer, Device, Layout, Memory, Pinned, Pod, Result, View};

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
        let (mut block, pieces, owners) = packed(self.engine(), views, memory)?;
        owners.iter().try_for_each(|(owner, access)| owner.settle(*access))?;
        let mut results = Vec::new();
        // SAFETY: the batch reads the views, which no stream writes, and writes each part of the
        // block once. The parts escape only if it succeeds.
        unsafe {
            pieces.path(self.engine()).pieces(pieces, || results = parts(&mut block, views, make))
        }?;
        Ok(results)
    }
}

/// Returns where `view` starts after `used` bytes of others, and adds it to those.
#[inline]
fn pack<T: Pod>(used: &mut usize, view: &View<'_, T>) -> usize {
    let start = aligned_for(*used, view.bytes(), align_of::<T>());
    *used = start.saturating_add(view.bytes());
    start
}

/// The views that are still to be packed, after `used` bytes of `dst`.
pub(crate) struct Packing<'a, T> {
    views: &'a [View<'a, T>],
    dst: Place,
    used: usize,
    bytes: usize,
}

impl<T> Packing<'_, T> {
    /// That of the first view.
    pub fn path<'e>(&self, engine: &'e Engine) -> Path<&'e Engine> {
        Path::within(
            engine,
            self.views.first().map_or(self.dst, |view| view.region.place),
            self.dst,
        )
    }
}

/// The blocks that a batch reads.
type Owners<'a> = Vec<(&'a Block, Access)>;

/// Checks `views`, and allocates a block for them all.
pub(crate) fn packed<'a, T: Pod>(
    engine: &Engine,
    views: &'a [View<'a, T>],
    memory: Memory,
) -> Result<(Block, Packing<'a, T>, Owners<'a>)> {
    let (mut used, mut bytes, mut owners) = (0, 0usize, Owners::new());
    for view in views {
        let region = view.unwatched()?;
        let is_new =
            |owner: &&Block| owners.last().is_none_or(|last| !std::ptr::eq(last.0, *owner));
        if let Some(owner) = region.owner.filter(is_new) {
            region.check_device(engine)?;
            owners.push((owner, Access::Read));
        }
        pack(&mut used, view);
        bytes = bytes.saturating_add(view.bytes());
    }
    let block = match memory {
        Memory::Device => engine.allocate(memory, byte_size::<u8>(used)?, align_of::<T>())?,
        _ => engine.allocate_host(byte_size::<u8>(used)?, align_of::<T>())?,
    };
    let packing = Packing { views, dst: block.place(), used: 0, bytes };
    Ok((block, packing, owners))
}

impl<T: Pod> Pieces for Packing<'_, T> {
    fn left(&self) -> usize {
        self.views.len()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn push_next(&mut self, count: usize, batch: &mut Batch) -> Result<()> {
        let mut dense = Walk::dense(0);
        for view in self.views.split_off(..count).unwrap_or_default() {
            let (src, layout) = (view.region.place, view.layout());
            let dst = self.dst.moved(pack(&mut self.used, view) as isize);
            if let [1] = layout.strides() {
                // The usual piece, which takes less time to cross the link than to pair.
                (dense.run, dense.src) =
                    (view.bytes(), layout.offset().wrapping_mul(size_of::<T>()) as isize);
                batch.push(src, dst, &dense);
            } else {
                batch.push(
                    src,
                    dst,
                    &Walk::between(layout, &Layout::flat(view.len()), size_of::<T>())?,
                );
            }
        }
        Ok(())
    }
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
    let mut used = 0;
    // SAFETY: the caller's promise; the parts are aligned, and do not overlap.
    views
        .iter()
        .map(|view| unsafe { make(block.part(pack(&mut used, view)), view.len()) })
        .collect()
}
