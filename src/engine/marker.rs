//! Owned markers. Those without a time are pooled.

use super::Engine;
use crate::backend::Marker;
use crate::{Capabilities, Result, lock};
use std::time::Duration;

pub(crate) struct Mark {
    pub(super) engine: Engine,
    marker: Marker,
    timed: bool,
}

impl Mark {
    pub fn new(engine: &Engine, timed: bool) -> Result<Self> {
        let idle = if timed { None } else { lock(&engine.idle_markers).pop() };
        let marker = idle.map_or_else(|| engine.backend.create_marker(timed), Ok)?;
        Ok(Self { engine: engine.clone(), marker, timed })
    }

    pub(super) fn marker(&self) -> Marker {
        self.marker
    }

    pub(super) fn poll(&self) -> Option<Result<()>> {
        // SAFETY: the marker is this back end's.
        unsafe { self.engine.backend.poll(self.marker) }
    }

    /// # Safety
    /// Both are timed, and have been reached.
    pub unsafe fn since(&self, start: &Self) -> Result<Duration> {
        self.engine.check_home(&start.engine)?;
        self.engine.require(Capabilities::TIMING)?;
        // SAFETY: the caller's promise, and they are of one device.
        unsafe { self.engine.backend.elapsed(start.marker, self.marker) }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        if self.timed {
            // SAFETY: the marker is this back end's, and only ours.
            unsafe { self.engine.backend.destroy_marker(self.marker) }
        } else if !self.engine.birth.is_inherited() {
            lock(&self.engine.idle_markers).push(self.marker);
        }
    }
}
