//! Copies and fills: by wgpu's commands where words are whole, and otherwise by the kernel.

use super::WORD;
use super::gpu::{Commands, Gpu};
use super::kernel::{Kernel, Source};
use super::memory::Spot;
use crate::backend::{Place, Span};
use crate::layout::Walk;
use crate::memory::Kind;
use crate::plan::{STAGING, Wire};
use crate::strided::Copier;
use crate::{Error, Memory, Result, lock};
use std::sync::LazyLock;

/// Pageable memory passes through a buffer of this size, and at most so many of those are kept.
const BOUNCE: (usize, usize) = (4 * STAGING[0].bytes, 8);

impl Gpu {
    /// Where a side of a walk starts.
    fn spot(&self, place: Place, at: isize) -> Option<Spot> {
        self.locate(place.moved(at))
    }

    /// Returns the submission to wait for.
    ///
    /// # Safety
    /// As for `Backend::submit`.
    pub unsafe fn copy(&self, src: Place, dst: Place, walk: &Walk) -> Result<u64> {
        // The host may be writing the rest of a word of shared memory.
        let direct = self.spot(dst, walk.dst).filter(|_| dst.memory != Memory::Shared);
        match (self.spot(src, walk.src), direct) {
            (Some(src), Some(dst)) => {
                let kernel = self.kernel()?;
                self.submit(|commands| commands.run(kernel, Source::At(src), dst, walk))
            }
            // SAFETY: the caller's promise.
            (found, _) => unsafe { self.bounce(src, dst, walk, found.is_none()) }.map(|()| 0),
        }
    }

    /// Each side is in a buffer.
    pub fn copy_spans(&self, spans: &[Span]) -> Result<u64> {
        let find = |span: &Span| Ok((self.found(span.src)?, self.found(span.dst)?, span.len));
        let (kernel, spans) = (self.kernel()?, spans.iter().map(find).collect::<Result<Vec<_>>>()?);
        self.submit(|commands| {
            spans.into_iter().for_each(|(src, dst, len)| {
                commands.run(kernel, Source::At(src), dst, &Walk::dense(len))
            });
        })
    }

    pub fn set(&self, dst: Place, len: usize, byte: u8) -> Result<u64> {
        let (kernel, dst) = (self.kernel()?, self.found(dst)?);
        self.submit(|commands| commands.run(kernel, Source::Byte(byte), dst, &Walk::dense(len)))
    }

    pub fn found(&self, place: Place) -> Result<Spot> {
        self.locate(place)
            .ok_or_else(|| Error::Wgpu(format!("{} memory is in no buffer", place.memory)))
    }

    /// Lends a mapped buffer of `BOUNCE.0` bytes, which no work uses when `body` returns.
    pub fn with_bounce<R>(&self, body: impl FnOnce(Place) -> Result<R>) -> Result<R> {
        let idle = lock(&self.memories.bounces).pop();
        let allocation =
            idle.map_or_else(|| self.allocate(Kind::Pinned, BOUNCE.0), |idle| Ok(Some(idle)))?;
        let allocation =
            allocation.ok_or_else(|| Error::Wgpu("no memory is left for staging".into()))?;
        let result = body(Place { memory: Memory::Pinned, allocation, offset: 0 });
        let mut idle = lock(&self.memories.bounces);
        if idle.len() < BOUNCE.1 {
            idle.push(allocation);
        } else {
            drop(idle);
            self.forget(allocation);
        }
        result
    }

    /// Copies from or to pageable memory, and waits, as CUDA's driver would.
    ///
    /// # Safety
    /// As for `Backend::submit`, and the other side is in a buffer.
    unsafe fn bounce(&self, src: Place, dst: Place, walk: &Walk, upload: bool) -> Result<()> {
        static ALONE: LazyLock<Copier> = LazyLock::new(|| Copier::new(Some(1)));
        // SAFETY: the caller's promise. The buffer holds a chunk, and each step waits for the last.
        let step = |src: Place, dst: Place, walk: Walk, on_host: bool| unsafe {
            if on_host {
                ALONE.copy(src.pointer(0), dst.pointer(0), &walk, None);
                return Ok(());
            }
            let (kernel, src, dst) = (
                self.kernel()?,
                self.found(src.moved(walk.src))?,
                self.found(dst.moved(walk.dst))?,
            );
            self.wait(self.submit(|commands| commands.run(kernel, Source::At(src), dst, &walk))?)
        };
        self.with_bounce(|between| {
            Wire::in_dst_order(walk).chunks(|_| BOUNCE.0).try_for_each(|chunk| {
                step(src, between, chunk.pack(), upload)?;
                step(between, dst, chunk.unpack(), !upload)
            })
        })
    }
}

impl Commands<'_> {
    /// The walk starts at the two spots, whatever its own offsets.
    fn run(&mut self, kernel: &Kernel, src: Source, dst: Spot, walk: &Walk) {
        self.wrote(&dst);
        let plain = walk.axes.is_empty()
            && match &src {
                Source::At(src) => {
                    src.buffer != dst.buffer
                        && src.offset.abs_diff(dst.offset).is_multiple_of(WORD as u64)
                }
                Source::Byte(byte) => *byte == 0,
            };
        let head = dst.offset.wrapping_neg() as usize % WORD;
        let body = walk.run.saturating_sub(head) / WORD * WORD;
        if !plain || body == 0 {
            return kernel.dispatch(self, &src, &dst, &Walk { src: 0, dst: 0, ..walk.clone() });
        }
        let (at, size) = (head as u64, Some(body as u64));
        match &src {
            Source::At(src) => self.encoder.copy_buffer_to_buffer(
                &src.buffer,
                src.offset + at,
                &dst.buffer,
                dst.offset + at,
                size,
            ),
            Source::Byte(_) => self.encoder.clear_buffer(&dst.buffer, dst.offset + at, size),
        }
        for edge in [0..head, head + body..walk.run].into_iter().filter(|edge| !edge.is_empty()) {
            let at = edge.start as isize;
            kernel.dispatch(
                self,
                &src,
                &dst,
                &Walk { src: at, dst: at, ..Walk::dense(edge.len()) },
            );
        }
    }
}
