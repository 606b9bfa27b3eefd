//! Chooses how a walk is copied. A pure function of the walk, the memory and the device's means.
#![forbid(unsafe_code)]

mod describe;
mod dma;
mod tuning;
mod wire;

pub use describe::Plan;
pub(crate) use dma::Dma;
pub(crate) use tuning::MAX_SCRATCH;
pub(crate) use wire::Wire;

use crate::Memory;
use crate::layout::Walk;
use tuning::*;

/// What a copy may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Means {
    /// The device is the host: its own loops reach all memory.
    pub host: bool,
    pub kernels: bool,
    /// Kernels reach pinned memory.
    pub mapped: bool,
    /// Device memory can be spared for staging.
    pub scratch: bool,
    /// The largest step between rows in one DMA call.
    pub max_pitch: usize,
}

/// What moves the bytes from one memory to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mover {
    Dma,
    Kernel,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // It lives on the stack, for one call.
pub(crate) enum Route {
    /// Straight from source to destination.
    Direct(Mover),
    /// Between host and device, through a dense form.
    Staged(Stages),
    /// Within a device that has no kernels: down to the host and up again.
    Relay(Wire),
}

/// The link, with a pass on one side of it or both. A pass packs or unpacks the dense form.
#[derive(Clone, Debug)]
pub(crate) struct Stages {
    pub wire: Wire,
    pub upload: bool,
    pub host_pass: bool,
    pub link: Mover,
    pub device_pass: bool,
}

impl Route {
    pub fn choose(walk: &Walk, src: Memory, dst: Memory, means: Means) -> Self {
        if means.host {
            return Self::Direct(Mover::Kernel);
        }
        if walk.axes.is_empty() {
            return Self::Direct(Mover::Dma);
        }
        match (src, dst) {
            (Memory::Device, Memory::Device) if means.kernels => Self::Direct(Mover::Kernel),
            // Within a device, DMA may refuse pitches that the driver did not choose.
            (Memory::Device, Memory::Device) => Self::Relay(Wire::in_dst_order(walk)),
            (Memory::Device, host) => Self::across_link(walk, host, false, means),
            (host, _) => Self::across_link(walk, host, true, means),
        }
    }

    fn across_link(walk: &Walk, host: Memory, upload: bool, means: Means) -> Self {
        let fast = |walk: &Walk| Dma::new(walk, means.max_pitch).is_fast();
        let pinned = host == Memory::Pinned;
        if (pinned || walk.bytes() <= DRIVER_STAGED_BYTES) && fast(walk) {
            return Self::Direct(Mover::Dma);
        }
        // Whoever reorders best gets the strides: a kernel if there is one, else the host.
        let kernels = means.kernels && (means.scratch || means.mapped);
        let wire =
            if kernels == upload { Wire::in_src_order(walk) } else { Wire::in_dst_order(walk) };
        let (host_leg, device_leg) =
            if upload { (wire.pack(), wire.unpack()) } else { (wire.unpack(), wire.pack()) };
        let host_pass = !pinned || !kernels || !fast(&host_leg);
        let needs_kernel = kernels && (!host_pass || wire.has_repeats() || !fast(&device_leg));
        let reach_over =
            means.mapped && (!means.scratch || walk.bytes() / walk.word() <= DIRECT_WORDS);
        let (link, device_pass) = match (needs_kernel, reach_over) {
            (true, true) if !host_pass => return Self::Direct(Mover::Kernel),
            (true, true) => (Mover::Kernel, false),
            (device_pass, _) => (Mover::Dma, device_pass),
        };
        Self::Staged(Stages { wire, upload, host_pass, link, device_pass })
    }

    pub fn uses_kernels(&self) -> bool {
        match self {
            Self::Direct(mover) => *mover == Mover::Kernel,
            Self::Staged(stages) => stages.device_pass || stages.link == Mover::Kernel,
            Self::Relay(_) => false,
        }
    }
}

/// The chunks of a relayed copy.
pub(crate) fn relay_chunks(wire: &Wire) -> impl Iterator<Item = Wire> {
    wire.chunks(|_| MAX_CHUNK)
}

impl Stages {
    /// How many chunks are under way at once, each with its own queue and staging.
    pub fn lanes(&self) -> usize {
        if self.wire.bytes() <= self.chunk_size(0) { 1 } else { 2 }
    }

    /// The staging that a lane needs. Powers of two keep the pools' variety small.
    pub fn lane_bytes(&self) -> usize {
        let most = if self.host_pass { MAX_HOST_CHUNK } else { MAX_CHUNK };
        self.wire.bytes().min(most).next_power_of_two()
    }

    pub fn chunks(&self) -> impl Iterator<Item = Wire> {
        self.wire.chunks(|at| self.chunk_size(at))
    }

    fn chunk_size(&self, at: usize) -> usize {
        let left = self.wire.bytes() - at;
        let edge = (self.wire.bytes() / 8).clamp(EDGE_CHUNK.0, EDGE_CHUNK.1);
        let size = if left <= 2 * edge {
            left
        } else if self.upload {
            left - (left / (CHUNK_GROWTH + 1)).max(edge)
        } else {
            at.saturating_mul(CHUNK_GROWTH).max(edge)
        };
        size.min(self.lane_bytes())
    }

    /// What the link moves for `chunk`, after any packing and before any unpacking.
    pub fn link_walk(&self, chunk: &Wire) -> Walk {
        if self.host_pass && self.device_pass {
            Walk::dense(chunk.bytes())
        } else if self.host_pass == self.upload {
            chunk.unpack()
        } else {
            chunk.pack()
        }
    }
}
