//! Feeding a batch: to one kernel over a table if there are kernels, else to the copy engine.

use super::batch::{Batch, Piece};
use super::feed::Feed;
use crate::backend::{Op, Place, Span};
use crate::plan::{Cell, FEW_PIECES, cut, is_scattered, next_table};
use crate::{Memory, Result};

/// Cells in a pinned block that a feed holds.
struct Table {
    cells: Place,
    count: usize,
}

impl Feed<'_> {
    /// Submits pieces from `first` on while it has room, and returns where it stopped. Those that
    /// need the host go `aside`.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), for each piece.
    pub unsafe fn batch(
        &mut self,
        batch: &Batch,
        first: usize,
        aside: &mut Vec<Piece>,
    ) -> Result<usize> {
        let (engine, means) = (&self.track.engine, self.track.means);
        let many = batch.pieces.len() > FEW_PIECES;
        let mut tabled = many
            && means.tables
            && means.kernels
            && means.mapped
            && engine.backend.load_kernels()?;
        let (mut table, mut spans) = (None::<Table>, Vec::new());
        // Neighbours tend to share their pinned allocation and their shape.
        let (mut known, mut shape, mut cells) = (0..0, None, Vec::new());
        let mut next = first;
        while let Some(&(mut piece)) = batch.pieces.get(next).filter(|_| self.room > spans.len()) {
            next += 1;
            let (run, axes) = (piece.run, batch.axes(&piece));
            engine.recognise(&mut piece.src, (0, run, axes), true, &mut known);
            engine.recognise(&mut piece.dst, (0, run, axes), false, &mut known);
            let Piece { src, dst, .. } = piece;
            let upload = src.memory != Memory::Device;
            let needs_host = match (src.memory, dst.memory) {
                (Memory::Device, Memory::Device) => false,
                (Memory::Device, Memory::Pinned) | (Memory::Pinned, Memory::Device) => {
                    is_scattered(run, axes, upload)
                }
                _ => true,
            };
            if needs_host && many {
                aside.push(piece);
                continue;
            }
            if tabled && shape.replace((run, piece.axes, upload)) != Some((run, piece.axes, upload))
            {
                cut(run, axes, upload, &mut cells);
            }
            // SAFETY: the caller's promise, and a table has only cells of these pieces.
            unsafe {
                if tabled && !cells.is_empty() {
                    tabled = self.tabulate(&mut table, &cells, src, dst)?;
                    if tabled {
                        continue;
                    }
                }
                if many && axes.is_empty() {
                    spans.push(Span { src, dst, len: run });
                } else if !self.copy(src, dst, &batch.walk(&piece))? {
                    aside.push(piece);
                }
            }
        }
        // SAFETY: as above.
        unsafe {
            self.launch(table)?;
            if !spans.is_empty() {
                self.room = self.room.saturating_sub(spans.len() - 1);
                self.submit(Op::Spans(&spans))?;
            }
        }
        Ok(next)
    }

    /// Adds a piece's cells to the table, or to a new one. Returns false if it can have none.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline]
    unsafe fn tabulate(
        &mut self,
        table: &mut Option<Table>,
        cells: &[Cell],
        src: Place,
        dst: Place,
    ) -> Result<bool> {
        let table = match table {
            Some(table) if table.count + cells.len() <= next_table(self.cells) => table,
            _ => {
                // SAFETY: the caller's promise.
                unsafe { self.launch(table.take()) }?;
                let bytes = next_table(self.cells) * size_of::<Cell>();
                let Some(block) = self.track.engine.spare(Memory::Pinned, bytes, 1, self.pools)?
                else {
                    return Ok(false);
                };
                table.insert(Table { cells: self.hold(block), count: 0 })
            }
        };
        for cell in cells {
            let [src, dst] = [src.address(cell.src as isize), dst.address(cell.dst as isize)];
            let cell = Cell { src: src as i64, dst: dst as i64, ..*cell };
            // SAFETY: the block is aligned and not yet launched. It has room for these cells.
            unsafe { table.cells.pointer(0).cast::<Cell>().add(table.count).write(cell) };
            table.count += 1;
        }
        Ok(true)
    }

    /// # Safety
    /// As for [`submit`](Self::submit), for each cell.
    unsafe fn launch(&mut self, table: Option<Table>) -> Result<()> {
        let Some(Table { cells, count }) = table else { return Ok(()) };
        self.cells += count;
        // SAFETY: the caller's promise, and the feed holds the table.
        unsafe { self.submit(Op::Table { cells, count }) }
    }
}
