//! The buffers behind the engine's handles.

use super::WORD;
use super::gpu::Gpu;
use super::mapped::{self, Mapped};
use crate::backend::{ALIGNMENT, Place};
use crate::memory::Kind;
use crate::{Capabilities, Error, Memory, Result, lock};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use wgpu::wgc::resource::ParentDevice;
use wgpu::{BufferUsages, Features};

/// What our copies need of a buffer.
const NEEDED: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);
/// What ours have, for users' pipelines.
pub(super) const USAGES: BufferUsages =
    NEEDED.union(BufferUsages::VERTEX).union(BufferUsages::INDEX).union(BufferUsages::UNIFORM);

/// A mapped buffer's handle is an address in it. Others have numbers from here on, this far apart.
const NUMBERS: (u64, u64) = (1 << 62, 1 << 40);

pub(super) fn is_address(handle: u64) -> bool {
    handle < NUMBERS.0
}

#[derive(Default)]
pub(super) struct Memories {
    buffers: Mutex<BTreeMap<u64, Entry>>,
    /// The handles of idle mapped buffers, through which pageable memory passes.
    pub bounces: Mutex<Vec<u64>>,
}

struct Entry {
    buffer: wgpu::Buffer,
    ours: bool,
    mapped: Option<Mapped>,
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.ours {
            self.buffer.destroy();
        }
    }
}

/// A position in a buffer.
#[derive(Clone)]
pub(super) struct Spot {
    pub buffer: wgpu::Buffer,
    pub offset: u64,
    pub mapped: bool,
}

impl Gpu {
    pub fn largest(&self) -> usize {
        self.limits.max_buffer_size.min(NUMBERS.1).min(isize::MAX as u64) as usize
    }

    /// `bytes` is a whole number of words.
    pub fn allocate(&self, kind: Kind, bytes: usize) -> Result<Option<u64>> {
        let map = |size: usize| self.call(|| mapped::allocate(&self.device, size as u64));
        let is_aligned =
            |(_, mapped): &(_, Mapped)| mapped.address.is_multiple_of(ALIGNMENT as u64);
        let shares = self.info.capabilities.contains(Capabilities::INTEGRATED)
            && self.device.features().contains(Features::MAPPABLE_PRIMARY_BUFFERS);
        self.check()?;
        let mut found =
            if kind != Kind::Device || shares { map(bytes)?.filter(is_aligned) } else { None };
        if found.is_none() && kind != Kind::Device && bytes + ALIGNMENT <= self.largest() {
            found = map(bytes + ALIGNMENT)?;
        }
        if let Some((buffer, mapped)) = found {
            return Ok(Some(self.enter(Entry { buffer, ours: true, mapped: Some(mapped) })));
        } else if kind != Kind::Device {
            return Ok(None);
        }
        let wanted = wgpu::BufferDescriptor {
            label: Some("pitchline"),
            size: bytes as u64,
            usage: USAGES,
            mapped_at_creation: false,
        };
        match self.attempt(|| self.device.create_buffer(&wanted)) {
            (_, Some(wgpu::Error::OutOfMemory { .. })) => Ok(None),
            (buffer, error) => self
                .outcome(error)
                .map(|()| Some(self.enter(Entry { buffer, ours: true, mapped: None }))),
        }
    }

    fn enter(&self, entry: Entry) -> u64 {
        let mut buffers = lock(&self.memories.buffers);
        let handle = match &entry.mapped {
            Some(mapped) => mapped.address.next_multiple_of(ALIGNMENT as u64),
            None => {
                // The number after the last, or else the first that is free.
                let last = buffers.range(NUMBERS.0..).next_back().map(|(&handle, _)| handle);
                let next = last.map_or(Some(NUMBERS.0), |last| {
                    last.checked_add(2 * NUMBERS.1).map(|it| it - NUMBERS.1)
                });
                let mut all = (NUMBERS.0..).step_by(NUMBERS.1 as usize);
                next.or_else(|| all.find(|handle| !buffers.contains_key(handle)))
                    .unwrap_or(NUMBERS.0)
            }
        };
        buffers.insert(handle, entry);
        handle
    }

    /// No work uses the buffer any more.
    pub fn forget(&self, handle: u64) {
        if !self.birth.is_inherited() {
            let _entry = lock(&self.memories.buffers).remove(&handle);
        }
    }

    /// `None` for memory that is not in a buffer, or that the engine takes as pageable.
    pub fn locate(&self, place: Place) -> Option<Spot> {
        let (address, buffers) = (place.address(0), lock(&self.memories.buffers));
        let (&handle, entry) = buffers.range(..=address).next_back()?;
        let offset = address - entry.mapped.as_ref().map_or(handle, |it| it.address);
        let within = place.memory != Memory::Pageable && offset <= entry.buffer.size();
        within.then(|| Spot {
            buffer: entry.buffer.clone(),
            offset,
            mapped: entry.mapped.is_some(),
        })
    }
}

/// A user's buffer, which has a handle until this is dropped.
pub(crate) struct Guest {
    gpu: Arc<Gpu>,
    pub handle: u64,
}

impl Guest {
    pub(super) fn new(gpu: &Arc<Gpu>, buffer: &wgpu::Buffer) -> Result<Self> {
        gpu.check()?;
        // SAFETY: nothing is done to the buffer.
        let home = unsafe { buffer.as_core() }.map(|buffer| Arc::as_ptr(buffer.device()));
        let (size, usage) = (buffer.size(), buffer.usage());
        let refusal = if home != gpu.device.as_core().as_ref().map(Arc::as_ptr) {
            "the buffer belongs to another device".into()
        } else if !usage.contains(NEEDED) {
            format!("the buffer lacks {:?}", NEEDED - usage)
        } else if !size.is_multiple_of(WORD as u64) || size > NUMBERS.1 {
            format!("the buffer's {size} bytes are no multiple of {WORD}, or more than 2^40")
        } else {
            let handle = gpu.enter(Entry { buffer: buffer.clone(), ours: false, mapped: None });
            return Ok(Self { gpu: gpu.clone(), handle });
        };
        Err(Error::Wgpu(refusal))
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.gpu.forget(self.handle);
    }
}
