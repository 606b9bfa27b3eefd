//! Chooses how a walk is copied. A pure function of the walk, the memory and the device's means.
#![forbid(unsafe_code)]

mod cell;
mod describe;
mod dma;
mod pieces;
mod sample;
mod tuning;
mod wire;

pub(crate) use cell::{CELLS_PER_BLOCK, Cell};
pub(crate) use describe::Outline;
pub(crate) use dma::Dma;
pub(crate) use pieces::{cut, is_scattered, next_table};
pub(crate) use sample::sample;
#[cfg(feature = "wgpu")]
pub(crate) use tuning::QUEUED_BYTES;
pub(crate) use tuning::{
    COLD_BYTES, CREW_BYTES, DRIVER_STAGED_BYTES, FEW_PIECES, INLINE_BYTES, INLINE_TRAFFIC, LANES,
    QUEUED_CALLS, SAMPLE_BYTES, STAGING, SUSTAINED_BYTES,
};
pub(crate) use wire::Wire;

use crate::layout::Walk;
use crate::{Memory, Route};
use tuning::*;
use wire::CHUNK_STEPS;

/// What a copy may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Means {
    /// The device is the host: its own loops reach all memory.
    pub host: bool,
    pub kernels: bool,
    /// Kernels reach pinned memory.
    pub mapped: bool,
    /// Kernels follow addresses, so one of them can run a table of copies.
    pub tables: bool,
    /// It writes a part of a word of this many bytes by rewriting the word, so the host must not be
    /// writing the rest.
    pub word: usize,
    /// The bytes that a stream keeps queued. They are few where other work cannot pass them.
    pub queued_bytes: usize,
    /// Device memory can be spared for staging.
    pub scratch: bool,
    /// Pinned memory can be spared for staging.
    pub ring: bool,
    /// The copy is large, and other threads can help with its host pass.
    pub crew: bool,
    /// The largest staging that can be had, as an index of `STAGING`.
    pub size: usize,
    /// The most dense pageable bytes to leave to the driver's own staging; 0 if it has refused them.
    pub slices: usize,
    /// The largest step between rows in one DMA call.
    pub max_pitch: usize,
}

impl Means {
    /// Those of a GPU that lacks nothing.
    pub fn all(max_pitch: usize) -> Self {
        let (kernels, mapped, scratch, ring, crew) = (true, true, true, true, true);
        Self {
            host: false,
            kernels,
            mapped,
            tables: true,
            word: 1,
            queued_bytes: usize::MAX,
            scratch,
            ring,
            crew,
            slices: DRIVER_STAGED_BYTES,
            size: STAGING.len() - 1,
            max_pitch,
        }
    }

    /// Whether the driver stages a pageable copy as well as the ring. A strided one can take it four
    /// times as long.
    #[inline]
    pub fn leaves_to_driver(&self, walk: &Walk, upload: bool) -> bool {
        walk.axes.is_empty() && walk.run <= self.slices && (upload || walk.run > TINY_DOWNLOAD)
    }

    /// The host's kernels are its own loops, which it always has.
    #[inline]
    pub fn restricted(self, dma_only: bool) -> Self {
        Self { kernels: self.kernels && (self.host || !dma_only), ..self }
    }
}

/// What moves the bytes from one memory to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mover {
    Dma,
    Kernel,
}

#[derive(Clone, Debug)]
pub(crate) enum Way {
    /// Straight from source to destination.
    Direct(Mover),
    /// Between host and device, through a dense form.
    Staged(Box<Stages>),
    /// Within a device that has no kernels, or between two: down to the host and up again.
    Relay(Box<Wire>),
}

/// The link, with a pass on one side of it or both. A pass packs or unpacks the dense form.
#[derive(Clone, Debug)]
pub(crate) struct Stages {
    pub wire: Wire,
    pub upload: bool,
    pub host_pass: bool,
    pub link: Mover,
    pub device_pass: bool,
    /// Each lane's staging, as an index of `STAGING`.
    pub size: usize,
}

impl Way {
    pub fn choose(walk: &Walk, src: Memory, dst: Memory, means: Means) -> Self {
        if means.host {
            return Self::Direct(Mover::Kernel);
        }
        match (src, dst) {
            (Memory::Device, Memory::Device) if walk.axes.is_empty() => Self::Direct(Mover::Dma),
            (Memory::Device, Memory::Device) if means.kernels => Self::Direct(Mover::Kernel),
            // Within a device, DMA may refuse pitches that the driver did not choose.
            (Memory::Device, Memory::Device) => Self::Relay(Wire::in_dst_order(walk).into()),
            (Memory::Device, host) => Self::across_link(walk, host, false, means),
            (host, _) => Self::across_link(walk, host, true, means),
        }
    }

    fn across_link(walk: &Walk, host: Memory, upload: bool, means: Means) -> Self {
        let fast = |walk: &Walk| walk.axes.is_empty() || Dma::new(walk, means.max_pitch).is_fast();
        let pinned = host == Memory::Pinned;
        let driver_stages =
            if means.ring { means.leaves_to_driver(walk, upload) } else { means.slices > 0 };
        let by_dma = (pinned || driver_stages) && fast(walk);
        // The link slows when it goes over the host's pages several times. Scratch spares it that.
        let scatters = || Dma::new(walk, means.max_pitch).interleaves(upload);
        if by_dma && (walk.axes.is_empty() || !means.scratch || !scatters()) {
            return Self::Direct(Mover::Dma);
        }
        // Whoever reorders best gets the strides: a kernel if there is one, else the host.
        let kernels = means.kernels && (means.scratch || means.mapped);
        let wire =
            if kernels == upload { Wire::in_src_order(walk) } else { Wire::in_dst_order(walk) };
        let (host_leg, device_leg) =
            if upload { (wire.pack(), wire.unpack()) } else { (wire.unpack(), wire.pack()) };
        let host_pass = !pinned || !kernels || !fast(&host_leg);
        if by_dma && host_pass {
            return Self::Direct(Mover::Dma);
        }
        let needs_kernel = kernels && (!host_pass || wire.has_repeats() || !fast(&device_leg));
        let reach_over =
            means.mapped && (!means.scratch || walk.bytes() / walk.word() <= DIRECT_WORDS);
        let (link, device_pass) = match (needs_kernel, reach_over) {
            (true, true) if !host_pass => return Self::Direct(Mover::Kernel),
            (true, true) => (Mover::Kernel, false),
            (device_pass, _) => (Mover::Dma, device_pass),
        };
        let size = match wire.bytes() {
            _ if host_pass => usize::from(means.crew && means.ring),
            bytes => STAGING.iter().filter(|size| bytes > size.bytes).count(),
        };
        let size = size.min(means.size);
        Self::Staged(Stages { wire, upload, host_pass, link, device_pass, size }.into())
    }

    /// Its name in the statistics, if it was chosen with `means` where `wanted` were asked for.
    #[inline]
    pub fn route(&self, wanted: &Means, means: &Means) -> Route {
        let lacks = (wanted.kernels && !means.kernels) || !means.scratch || !means.ring;
        match self {
            _ if lacks || means.slices == 0 => Route::Fallback,
            Self::Direct(Mover::Dma) => Route::Dma,
            Self::Direct(Mover::Kernel) => Route::Kernel,
            Self::Staged(stages) if stages.host_pass => Route::Ring,
            Self::Staged(_) => Route::Scratch,
            Self::Relay(_) => Route::Fallback,
        }
    }

    pub fn has_host_pass(&self) -> bool {
        matches!(self, Self::Staged(stages) if stages.host_pass)
    }

    pub fn uses_kernels(&self) -> bool {
        match self {
            Self::Direct(mover) => *mover == Mover::Kernel,
            Self::Staged(stages) => stages.device_pass || stages.link == Mover::Kernel,
            Self::Relay(_) => false,
        }
    }
}

/// The bytes in a chunk of a relay, and the index in `STAGING` of a ring block that holds one.
pub(crate) fn relay_chunk(bytes: usize) -> (usize, usize) {
    let chunk = (bytes / 8).clamp(STAGING[0].bytes, STAGING[1].bytes);
    (chunk, usize::from(chunk > STAGING[0].bytes))
}

/// The parts of a copy between which its progress is reported. They follow the host's side.
pub(crate) fn progress_steps(walk: &Walk, upload: bool, element: usize) -> Vec<Walk> {
    let by_source = upload.then(|| Wire::in_src_order(walk)).filter(|wire| !wire.has_repeats());
    let wire = by_source.unwrap_or_else(|| Wire::in_dst_order(walk));
    let step = (wire.bytes() / 8).clamp(PROGRESS_STEP.0, PROGRESS_STEP.1);
    // No step ends within an element.
    let step = step.next_multiple_of(element.saturating_mul(CHUNK_STEPS));
    wire.chunks(|_| step).map(Wire::into_walk).collect()
}

impl Stages {
    /// How many chunks are under way at once, each with its own queue and staging.
    pub fn lanes(&self) -> usize {
        let most = if self.host_pass { LANES.1 } else { LANES.0 };
        self.wire.bytes().div_ceil(self.chunk_size(0)).min(most)
    }

    /// About how many driver calls it takes.
    pub fn calls(&self) -> usize {
        2 * (self.wire.bytes() / STAGING[self.size].bytes + 5)
    }

    pub fn chunks(&self) -> impl Iterator<Item = Wire> {
        self.wire.chunks(|at| self.chunk_size(at))
    }

    fn chunk_size(&self, at: usize) -> usize {
        let left = self.wire.bytes() - at;
        let (least, most) = if self.host_pass { HOST_EDGE_CHUNK[self.size] } else { EDGE_CHUNK };
        let edge = (self.wire.bytes() / 8).clamp(least, most);
        let size = match (self.host_pass, self.upload) {
            (true, _) if left <= edge * 3 / 2 => left,
            // The link and the host wait for each other at both ends.
            (true, _) => at.min(left / 2).max(edge),
            _ if left <= 2 * edge => left,
            (_, true) => left - (left / (CHUNK_GROWTH.1 + 1)).max(edge),
            (_, false) => at.saturating_mul(CHUNK_GROWTH.0).max(edge),
        };
        size.min(STAGING[self.size].bytes)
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
