//! A point in a stream's work.
#![allow(unsafe_code)]

use crate::Result;
use crate::engine::{Fence, Mark};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// A point in a [`Stream`](crate::Stream), which is reached when all work before it is done.
pub struct Event {
    pub(crate) fence: Fence,
    /// A timed one, which is recorded before the fence lands well.
    pub(crate) mark: Arc<Mark>,
}

impl Event {
    /// Whether it has been reached.
    pub fn is_done(&self) -> bool {
        self.fence.poll().is_some()
    }

    /// Blocks until it has been reached.
    pub fn wait(&self) -> Result<()> {
        self.fence.wait()
    }

    /// The time from `start`, on the same device, by that device's clock. It waits for both, and
    /// gives zero if this one was reached first.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.wait().and_then(|()| self.wait())?;
        // SAFETY: both are timed, and have been reached.
        unsafe { self.mark.since(&start.mark) }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("done", &self.is_done()).finish()
    }
}
