//! Watching a long copy.

use std::ops::ControlFlow;

/// How far a copy has come. See [`View::with_progress`](crate::View::with_progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that have arrived.
    pub done: usize,
    /// The bytes in the whole copy.
    pub total: usize,
}

pub(crate) type Watcher<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);
