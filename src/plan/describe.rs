//! A plan in words.

use super::{Dma, Means, Mover, Route, Stages};
use crate::Memory;
use crate::layout::Walk;
use std::fmt;

/// How a copy would run in a steady loop. Print it.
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
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) walk: Walk,
    pub(crate) src: Memory,
    pub(crate) dst: Memory,
    pub(crate) means: Means,
    pub(crate) route: Route,
}

impl Plan {
    /// The stages alone, such as `pack kernel > DMA`.
    pub fn route(&self) -> String {
        match &self.route {
            _ if self.walk.run == 0 => "nothing".into(),
            Route::Direct(mover) => self.mover(*mover, &self.walk),
            Route::Staged(stages) => self.stages(stages),
            Route::Relay(_) => "DMA through the host".into(),
        }
    }

    fn stages(&self, stages: &Stages) -> String {
        let link = self.mover(stages.link, &stages.link_walk(&stages.wire));
        let (host, device) = (stages.host_pass, stages.device_pass);
        let all = if stages.upload {
            [(host, "host pack"), (true, &link), (device, "unpack kernel")]
        } else {
            [(device, "pack kernel"), (true, &link), (host, "host unpack")]
        };
        let used: Vec<_> = all.iter().filter_map(|&(used, name)| used.then_some(name)).collect();
        used.join(" > ")
    }

    fn mover(&self, mover: Mover, walk: &Walk) -> String {
        match mover {
            Mover::Kernel if self.means.host => "host copy".into(),
            Mover::Kernel => "kernel".into(),
            Mover::Dma => {
                let dma = Dma::new(walk, self.means.max_pitch);
                let kind = ["DMA", "2D DMA", "3D DMA"][dma.call.axes.len()];
                match dma.calls() {
                    1 => kind.into(),
                    calls => format!("{calls} x {kind}"),
                }
            }
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { walk, src, dst, .. } = self;
        write!(f, "{src} to {dst}, {} B", walk.bytes())?;
        if !walk.axes.is_empty() {
            f.write_str(" as ")?;
            walk.axes.iter().rev().try_for_each(|axis| write!(f, "{} x ", axis.len))?;
            write!(f, "{} B", walk.run)?;
        }
        write!(f, ": {}", self.route())
    }
}
