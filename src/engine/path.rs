//! Which engines a copy takes, given whose memory its two sides are.

use super::Engine;
use super::batch::{Batch, Pieces};
use super::relay::Relay;
use crate::backend::Place;
use crate::layout::Walk;
use crate::plan::{Wire, is_scattered};
use crate::{Direction, Memory, Result, Route};
use std::borrow::Borrow;

#[derive(Clone)]
pub(crate) struct Path<E> {
    /// It does the copy, unless there is a `source`, and counts it.
    pub engine: E,
    /// The source's, if that is another GPU's memory. `engine` is then the destination's.
    pub(super) source: Option<E>,
    /// The other one, if its sides belong to two devices. Either may be the CPU.
    pub other: Option<E>,
    /// A side is memory that peer access does not cover.
    pub private: bool,
    pub src: Place,
    pub dst: Place,
}

impl<'a> Path<&'a Engine> {
    /// Each side is host memory, or of the engine's domain.
    #[inline]
    pub fn within(engine: &'a Engine, src: Place, dst: Place) -> Self {
        Self { engine, source: None, other: None, private: false, src, dst }
    }

    #[inline]
    pub fn between(from: &'a Engine, src: Place, to: &'a Engine, dst: Place) -> Self {
        let borrowed = |place| Place { memory: Memory::Pageable, ..place };
        if from.is_at_home_with(to) {
            // A buffer may share its first and last word, so it is recognised as a slice is.
            let shares_words = to.means.word > 1 && dst.memory == Memory::Pinned;
            return Self::within(to, src, if shares_words { borrowed(dst) } else { dst });
        }
        let on_host =
            |engine: &Engine, place: Place| engine.means.host || place.memory != Memory::Device;
        if on_host(from, src) {
            Self { other: Some(from), ..Self::within(to, borrowed(src), dst) }
        } else if on_host(to, dst) {
            Self { other: Some(to), ..Self::within(from, src, borrowed(dst)) }
        } else {
            Self { source: Some(from), other: Some(from), ..Self::within(to, src, dst) }
        }
    }

    pub fn to_owned(&self) -> Path<Engine> {
        let Self { engine, source, other, private, src, dst } = *self;
        let (source, other) = (source.cloned(), other.cloned());
        Path { engine: engine.clone(), source, other, private, src, dst }
    }
}

impl<E: Borrow<Engine>> Path<E> {
    #[inline]
    pub(super) fn direction(&self) -> Direction {
        match [self.src, self.dst]
            .map(|place| matches!(place.memory, Memory::Device | Memory::Shared))
        {
            _ if self.source.is_some() => Direction::Peer,
            [false, true] => Direction::Upload,
            [true, false] => Direction::Download,
            [true, true] => Direction::OnDevice,
            [false, false] => Direction::OnHost,
        }
    }

    /// Runs `copy`, which says what route it takes, as one transfer in the statistics.
    #[inline]
    pub fn count(&self, bytes: usize, copy: impl FnOnce(&mut Route) -> Result<()>) -> Result<()> {
        let (engine, direction) = (self.engine.borrow(), self.direction());
        if let Some(other) = &self.other {
            // Its host memory may be half written, or missing from a forked child.
            other.borrow().check()?;
        }
        engine.meter.time(direction, bytes, |route| {
            #[cfg(feature = "tracing")]
            let span = tracing::trace_span!("copy", device = %engine.info().id, ?direction, bytes, route = tracing::field::Empty).entered();
            let result = copy(route);
            #[cfg(feature = "tracing")]
            span.record("route", tracing::field::debug(route));
            result.inspect_err(|_error| event!(WARN, error = %_error, "a copy failed"))
        })
    }

    /// Counts a transfer that a stream has left to the GPU, or has failed to.
    pub(super) fn note(&self, route: Route, bytes: usize, started: bool) {
        let (engine, direction) = (self.engine.borrow(), self.direction());
        event!(TRACE, device = %engine.info().id, ?direction, ?route, bytes, started, "queued");
        engine.meter.note(direction, route, bytes, started);
    }

    /// Copies a reduced walk. When it returns, nothing touches either side any more.
    ///
    /// # Safety
    /// The walk is within both sides. Nothing writes the source or touches the destination
    /// meanwhile, and no byte is written twice.
    #[inline]
    pub unsafe fn copy(&self, walk: &Walk, dma_only: bool, taken: &mut Route) -> Result<()> {
        let engine = self.engine.borrow();
        // SAFETY: the caller's promise, and the engine reaches both sides.
        unsafe {
            if self.source.is_none() && !dma_only {
                // The usual way, which the others would slow by a fifth on the CPU.
                return engine.copy_noting(&engine.means, self.src, self.dst, walk, taken);
            }
            match self.runner(walk, dma_only)? {
                Ok(engine) => {
                    let means = engine.means.restricted(dma_only);
                    engine.copy_noting(&means, self.src, self.dst, walk, taken)
                }
                Err(relay) => {
                    *taken = Route::Fallback;
                    relay.copy(self.src, self.dst, &Wire::in_dst_order(walk))
                }
            }
        }
    }

    /// Copies pieces between its two kinds of memory, and counts them. It calls `meanwhile` when
    /// the device has its share.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), for all pieces together.
    pub unsafe fn pieces(&self, pieces: impl Pieces, meanwhile: impl FnOnce()) -> Result<()> {
        let engine = self.engine.borrow();
        // SAFETY: the caller's promise.
        self.count(pieces.bytes(), |taken| unsafe {
            if self.source.is_some() || engine.means.host {
                meanwhile();
                return self.batch(&Batch::of(pieces)?, false, taken);
            }
            *taken = Route::Batch;
            engine.batch(pieces, meanwhile)
        })
    }

    /// # Safety
    /// As for [`pieces`](Self::pieces).
    pub(super) unsafe fn batch(
        &self,
        batch: &Batch,
        dma_only: bool,
        taken: &mut Route,
    ) -> Result<()> {
        *taken = Route::Batch;
        // SAFETY: the caller's promise, and the engine reaches both sides.
        unsafe {
            match self.runner(&Walk::dense(batch.bytes()), dma_only)? {
                Ok(engine) => engine.batch_with(&engine.means.restricted(dma_only), batch),
                Err(relay) => {
                    *taken = Route::Fallback;
                    relay.batch(batch)
                }
            }
        }
    }

    /// The engine that reaches both sides, or else the way through the host.
    pub(super) fn runner(
        &self,
        walk: &Walk,
        dma_only: bool,
    ) -> Result<std::result::Result<&Engine, Relay<'_>>> {
        let to = self.engine.borrow();
        let Some(from) = self.source.as_ref().map(Borrow::borrow) else { return Ok(Ok(to)) };
        from.backend.check().and_then(|()| to.backend.check())?;
        // The side that is reached in scraps should be the near one.
        let pushes = is_scattered(walk.run, &walk.axes, true);
        let (near, far) = if pushes { (from, to) } else { (to, from) };
        let able = walk.axes.is_empty() || (!dma_only && near.has_kernels()?);
        if walk.run == 0 || (able && !self.private && near.reaches(far)?) {
            return Ok(Ok(near));
        }
        Ok(Err(Relay::new([from, to], [from, to].map(|it| it.means.restricted(dma_only)))))
    }
}
