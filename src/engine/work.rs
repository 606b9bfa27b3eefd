//! What a stream can be asked to do, and the two ways of doing it.

use super::feed::Feed;
use super::track::Track;
use super::{Batch, Mark};
use crate::Result;
use crate::backend::{Op, Place};
use crate::layout::Walk;
use std::sync::Arc;

pub(crate) enum Work {
    Nothing,
    Copy {
        src: Place,
        dst: Place,
        walk: Walk,
    },
    /// The walk reads `value` again and again.
    Fill {
        value: Vec<u8>,
        dst: Place,
        walk: Walk,
    },
    Batch(Batch),
    /// Records a timed mark.
    Stamp(Arc<Mark>),
}

impl Work {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Nothing | Self::Stamp(_) => 0,
            Self::Copy { walk, .. } | Self::Fill { walk, .. } => walk.bytes(),
            Self::Batch(batch) => batch.bytes(),
        }
    }

    /// Does it, with the track's means but on leased queues.
    ///
    /// # Safety
    /// As for `Engine::copy`.
    pub(super) unsafe fn run(&self, track: &Track) -> Result<()> {
        let Track { engine, means, .. } = track;
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Nothing => engine.backend.check(),
                Self::Copy { src, dst, walk } => engine.copy_with(means, *src, *dst, walk),
                Self::Fill { value, dst, walk } => engine.fill_with(means, value, *dst, walk),
                Self::Batch(batch) => engine.batch_with(means, batch),
                Self::Stamp(mark) => engine.run_op(Op::Record(mark.marker())),
            }
        }
    }

    /// Submits what it can. Returns whether that was all; otherwise it is now the rest.
    ///
    /// # Safety
    /// As for `Feed::copy`, and the feed has room.
    pub(super) unsafe fn feed(&mut self, feed: &mut Feed<'_>) -> Result<bool> {
        // SAFETY: the caller's promise. A feed is done with pageable memory when it returns.
        unsafe {
            match self {
                Self::Nothing => Ok(true),
                Self::Copy { walk, .. } | Self::Fill { walk, .. } if walk.run == 0 => Ok(true),
                Self::Copy { src, dst, walk } => feed.copy(*src, *dst, walk),
                Self::Fill { value, dst, walk } => match Op::set(value, *dst, walk) {
                    Some(set) => feed.submit(set).map(|()| true),
                    None => feed.copy(Place::host(value.as_ptr()), *dst, walk),
                },
                Self::Batch(batch) => {
                    let mut rest = Vec::new();
                    let next = feed.batch(batch, 0, &mut rest)?;
                    rest.extend_from_slice(&batch.pieces[next..]);
                    batch.pieces = rest;
                    Ok(batch.pieces.is_empty())
                }
                Self::Stamp(mark) => feed.submit(Op::Record(mark.marker())).map(|()| true),
            }
        }
    }
}
