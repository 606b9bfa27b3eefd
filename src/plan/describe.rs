//! A plan in words.

use super::{Dma, Means, Mover, Stages, Way};
use crate::Memory;
use crate::layout::Walk;
use std::fmt;

/// How a copy would run.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    pub walk: Walk,
    pub src: Memory,
    pub dst: Memory,
    /// The two sides are on different GPUs.
    pub peer: bool,
    pub means: Means,
    pub way: Way,
}

impl Outline {
    pub fn stages(&self) -> String {
        match &self.way {
            _ if self.walk.run == 0 => "nothing".into(),
            Way::Direct(mover) => self.mover(*mover, &self.walk),
            Way::Staged(stages) => self.staged(stages),
            Way::Relay(_) => "DMA through the host".into(),
        }
    }

    fn staged(&self, stages: &Stages) -> String {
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

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { walk, src, dst, .. } = self;
        let peer = if self.peer { "another " } else { "" };
        write!(f, "{src} to {peer}{dst}, {} B", walk.bytes())?;
        if !walk.axes.is_empty() {
            f.write_str(" as ")?;
            walk.axes.iter().rev().try_for_each(|axis| write!(f, "{} x ", axis.len))?;
            write!(f, "{} B", walk.run)?;
        }
        write!(f, ": {}", self.stages())
    }
}
