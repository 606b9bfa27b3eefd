//! What a stream can be asked to do, and the two ways of doing it.

use super::feed::Feed;
use super::track::Track;
use super::{Batch, Block, Engine, Mark, Path};
use crate::backend::{Op, Place};
use crate::layout::Walk;
use crate::strided::{scattered_traffic, traffic};
use crate::{DeviceId, Memory, Result, Route};
use std::sync::Arc;

pub(crate) enum Work {
    Nothing,
    Copy {
        path: Path<Engine>,
        walk: Walk,
        /// The destination is dense pageable memory from its start, whose contents do not matter.
        fresh: bool,
    },
    /// The rest of a copy that a feed has brought down to `block`.
    Unpack {
        path: Path<Engine>,
        block: Arc<Block>,
        walk: Walk,
    },
    /// The walk reads `value` again and again.
    Fill {
        value: Vec<u8>,
        dst: Place,
        walk: Walk,
    },
    Batch(Path<Engine>, Batch),
    Prefetch {
        place: Place,
        len: usize,
        to: DeviceId,
    },
    /// Records a timed mark.
    Stamp(Arc<Mark>),
}

impl Work {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Nothing | Self::Stamp(_) => 0,
            Self::Copy { walk, .. } | Self::Unpack { walk, .. } | Self::Fill { walk, .. } => {
                walk.bytes()
            }
            Self::Batch(_, batch) => batch.bytes(),
            Self::Prefetch { len, .. } => *len,
        }
    }

    /// What it costs the host, as the bytes of a dense copy.
    pub(super) fn traffic(&self) -> usize {
        match self {
            Self::Copy { walk, .. } | Self::Unpack { walk, .. } | Self::Fill { walk, .. } => {
                traffic(walk)
            }
            Self::Batch(_, batch) => scattered_traffic(batch.pieces.len(), batch.bytes()),
            other => other.bytes(),
        }
    }

    /// Whether it has a side on another device. Its queues alone would not notice that one fail.
    pub(super) fn crosses(&self) -> bool {
        matches!(self, Self::Copy { path, .. } | Self::Batch(path, _) if path.other.is_some())
    }

    /// Does it, with the track's means but on leased queues.
    ///
    /// # Safety
    /// As for `Engine::copy`.
    pub(super) unsafe fn run(&self, track: &Track) -> Result<()> {
        let (Track { engine, means, .. }, bytes) = (track, self.bytes());
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Nothing => engine.backend.check(),
                Self::Copy { path, walk, fresh } => {
                    // A ring's chunks are too small to share huge pages out. Host loops do as well alone.
                    if *fresh && !means.host {
                        engine.copier.fault_in(path.dst.pointer(0), bytes);
                    }
                    path.count(bytes, |taken| path.copy(walk, !means.kernels, taken))
                }
                Self::Unpack { path, block, walk } => {
                    // It first checks the device, which is lost if the feed's part has failed.
                    let result = engine.copy(block.place(), path.dst, walk);
                    path.note(Route::Ring, bytes, result.is_ok());
                    result
                }
                Self::Fill { value, dst, walk } => engine.fill_with(means, value, *dst, walk),
                Self::Batch(path, batch) => {
                    path.count(bytes, |taken| path.batch(batch, !means.kernels, taken))
                }
                &Self::Prefetch { place, len, to } => {
                    engine.run_op(Op::Prefetch { place, len, to })
                }
                Self::Stamp(mark) => engine.run_op(Op::Record(mark.marker())),
            }
        }
    }

    /// Submits what it can. Returns whether that was all; otherwise it is now the rest.
    ///
    /// # Safety
    /// As for `Feed::copy`. The feed has room, and the work does not cross.
    pub(super) unsafe fn feed(&mut self, feed: &mut Feed<'_>) -> Result<bool> {
        let bytes = self.bytes();
        let noted = |path: &Path<Engine>, route, fed: Result<bool>| {
            if !matches!(fed, Ok(false)) {
                path.note(route, bytes, fed.is_ok());
            }
            fed
        };
        // SAFETY: the caller's promise. A feed is done with pageable memory when it returns.
        unsafe {
            match self {
                Self::Nothing => Ok(true),
                Self::Copy { path, walk, .. } => {
                    let fed =
                        if walk.run == 0 { Ok(true) } else { feed.copy(path.src, path.dst, walk) };
                    if fed != Ok(false) {
                        return noted(path, feed.route, fed);
                    }
                    // The stream's thread then wakes while the link is busy.
                    let rest = feed.fetch(path.src, path.dst, walk);
                    let failed = |_: &_| path.note(Route::Ring, bytes, false);
                    if let Some((block, walk)) = rest.inspect_err(failed)? {
                        *self = Self::Unpack { path: path.clone(), block, walk };
                    }
                    Ok(false)
                }
                Self::Unpack { .. } => Ok(false),
                Self::Fill { walk, .. } if walk.run == 0 => Ok(true),
                Self::Fill { value, dst, walk } => match Op::set(value, *dst, walk) {
                    Some(set) if dst.memory == Memory::Device => feed.submit(set).map(|()| true),
                    _ => feed.copy(Place::host(value.as_ptr()), *dst, walk),
                },
                Self::Batch(path, batch) => {
                    let mut rest = Vec::new();
                    let fed = feed.batch(batch, 0, &mut rest).map(|next| {
                        rest.extend_from_slice(&batch.pieces[next..]);
                        batch.pieces = rest;
                        batch.pieces.is_empty()
                    });
                    noted(path, Route::Batch, fed)
                }
                &mut Self::Prefetch { place, len, to } => {
                    feed.submit(Op::Prefetch { place, len, to }).map(|()| true)
                }
                Self::Stamp(mark) => feed.submit(Op::Record(mark.marker())).map(|()| true),
            }
        }
    }
}
