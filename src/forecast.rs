//! What a copy would do, and how long it would take.

use crate::Result;
use crate::engine::{Engine, Path};
use crate::layout::Walk;
use crate::plan::Outline;
use std::fmt;
use std::time::Duration;

/// How a copy would run in a steady loop. Print it. It keeps its device open.
///
/// After a pause, a dense slice of up to 2 MiB is left to the driver instead.
///
/// ```
/// # use pitchline::{Device, Layout};
/// let buffer = Device::cpu().zeros::<f32>(1024)?;
/// let plan = buffer.view(Layout::new(&[16, 4], &[64, 1], 0)?)?.read_plan()?;
/// assert_eq!(plan.to_string(), "device to pinned, 256 B as 16 x 16 B: host copy");
/// # Ok::<(), pitchline::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    path: Path<Engine>,
    outline: Outline,
}

impl Plan {
    pub(crate) fn new(path: Path<Engine>, walk: Walk) -> Result<Self> {
        Ok(Self { outline: path.outline(walk)?, path })
    }

    /// The stages alone, such as `pack kernel > DMA`.
    pub fn stages(&self) -> String {
        self.outline.stages()
    }

    /// How long the copy would take, from a short measurement of this machine as it is now.
    ///
    /// Each call times a few copies in this layout, scaled down to at most 32 MiB, between stand-ins
    /// of up to 128 MiB from the device's pools. The plan's own memory is not touched, and may be gone.
    pub fn estimate(&self) -> Result<Duration> {
        self.path.estimate(&self.outline)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outline.fmt(f)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({self})")
    }
}
