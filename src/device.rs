//! A GPU or the CPU, and allocation on it.
#![allow(unsafe_code)]

use crate::engine::Engine;
use crate::layout::{byte_size, element_size};
use crate::memory::Kind;
use crate::pool::{GRAIN, SEATS, seat};
use crate::{
    Buffer, Capabilities, DeviceBuilder, DeviceId, DeviceInfo, Error, Layout, Memory, Pinned,
    Rejected, Result, Stats, Stream, StreamBuilder, View, cuda,
};
use bytemuck::Pod;
use std::fmt;
use std::sync::Arc;

/// A GPU or the CPU, with its memory pools.
///
/// Clones are cheap and share the pools. Opening a GPU twice gives separate pools.
/// Memory goes back to the system when the last clone, buffer and
/// pinned block are gone.
#[derive(Clone)]
pub struct Device {
    /// A handle for each seat, so that threads which allocate at once share no counter.
    engines: Arc<[Engine; SEATS]>,
    fallback_reason: Option<Arc<Error>>,
}

impl Device {
    pub(crate) fn new(engine: &Engine, fallback_reason: Option<Error>) -> Self {
        let engines = Arc::new(std::array::from_fn(|_| engine.apart()));
        Self { engines, fallback_reason: fallback_reason.map(Arc::new) }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        &self.engines[seat()]
    }

    /// The first usable GPU, or else the CPU with a [`fallback_reason`](Self::fallback_reason). With
    /// the feature `wgpu`, its hardware adapters are tried after CUDA.
    ///
    /// `PITCHLINE_DEVICE=cpu`, `cuda:N` or `wgpu:N` makes the choice instead.
    pub fn auto() -> Self {
        Self::builder().auto()
    }

    /// The host. It never loads the driver.
    pub fn cpu() -> Self {
        Self::builder().cpu()
    }

    /// The GPU with this ordinal, through its primary context.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::builder().cuda(ordinal)
    }

    /// Sets limits before opening a device.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }

    /// The GPUs of CUDA and then the adapters of wgpu, or why CUDA has none. No context is created.
    pub fn enumerate() -> Result<Vec<DeviceInfo>> {
        #[cfg(feature = "wgpu")]
        if let adapters @ [_, ..] = &crate::webgpu::enumerate()?[..] {
            return Ok([&cuda::enumerate().unwrap_or_default(), adapters].concat());
        }
        cuda::enumerate()
    }

    /// What this device is.
    pub fn info(&self) -> &DeviceInfo {
        self.engine().info()
    }

    /// Whether this is the host.
    pub fn is_cpu(&self) -> bool {
        self.info().id == DeviceId::Cpu
    }

    /// Why [`auto`](Self::auto) gave the CPU, unless it was asked to.
    pub fn fallback_reason(&self) -> Option<&Error> {
        self.fallback_reason.as_deref()
    }

    /// Compiles the kernels, and sets up the streams, the threads, the ring and the scratch, so that no
    /// copy has to.
    pub fn warm_up(&self) -> Result<()> {
        self.engine().warm_up()
    }

    /// The bytes of the GPU's memory that no process has taken. Our pools' caches count as taken.
    pub fn free_memory(&self) -> Result<Option<usize>> {
        self.engine().free_memory()
    }

    /// Whether this device reaches the buffers of `peer` directly. If not, copies go through the host.
    ///
    /// The first question or copy enables peer access, and proves it with a few small copies.
    pub fn can_reach(&self, peer: &Self) -> Result<bool> {
        self.engine().reaches(peer.engine())
    }

    /// What the pools hold, and what has been copied.
    pub fn stats(&self) -> Stats {
        self.engine().stats()
    }

    /// Sets all counts to zero, and each pool's peak to what it holds now.
    pub fn reset_stats(&self) {
        self.engine().reset_stats();
    }

    /// Gives cached memory back, and any that was dropped in flight. The driver first waits for all
    /// work on the GPU, anyone's.
    pub fn trim(&self) {
        self.engine().trim();
    }

    /// A buffer with a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        View::from_slice(data)?.to_buffer(self)
    }

    /// A buffer with the elements that `bytes` holds, whatever its alignment.
    pub fn upload_bytes<T: Pod>(&self, bytes: &[u8]) -> Result<Buffer<T>> {
        View::from_whole_bytes(bytes)?.to_buffer(self)
    }

    /// Turns `data` into a buffer. A GPU uploads it. The CPU keeps it with no copy, outside its
    /// pools and limits.
    pub fn adopt<T: Pod>(&self, data: Vec<T>) -> std::result::Result<Buffer<T>, Rejected<Vec<T>>> {
        if self.is_cpu() && size_of::<T>() > 0 {
            return Ok(Buffer::adopted(self.engine(), data));
        }
        self.upload(&data).map_err(|error| Rejected { error, value: data })
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeros_aligned(len, 1)
    }

    /// The same at a multiple of `align` bytes, a power of two. Any buffer is at a multiple of 256.
    pub fn zeros_aligned<T: Pod>(&self, len: usize, align: usize) -> Result<Buffer<T>> {
        self.zeros_in(Kind::Device, len, alignment::<T>(align)?)
    }

    /// A buffer of `len` zeros in pinned host memory, which kernels reach with no copy and
    /// [`as_slice`](Buffer::as_slice) lends. It needs [`Capabilities::MAPPING`].
    pub fn mapped<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.engine().require(Capabilities::MAPPING)?;
        self.zeros_in(Kind::Pinned, len, align_of::<T>())
    }

    fn zeros_in<T: Pod>(&self, kind: Kind, len: usize, align: usize) -> Result<Buffer<T>> {
        let block = self.engine().allocate(kind, byte_size::<T>(len)?, align)?;
        // SAFETY: the block was made for this.
        unsafe { Buffer::zeroed(block, len) }
    }

    /// A zeroed buffer for `shape`, and its layout, in which each step of the first axis is a
    /// multiple of 512 bytes.
    pub fn pitched<T: Pod>(&self, shape: &[usize]) -> Result<(Buffer<T>, Layout)> {
        // The fewest elements that make a multiple of the grain.
        let unit = GRAIN >> element_size::<T>()?.trailing_zeros().min(GRAIN.ilog2());
        let pitch = Layout::row_len(shape)?.next_multiple_of(unit);
        let len = Layout::dense(&[shape[0], pitch])?.len();
        let layout = Layout::pitched(shape, pitch)?;
        Ok((self.zeros(len)?, layout))
    }

    /// `len` zeros in pinned host memory; in plain memory on the CPU device.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        self.pinned_aligned(len, 1)
    }

    /// The same at a multiple of `align` bytes, a power of two.
    pub fn pinned_aligned<T: Pod>(&self, len: usize, align: usize) -> Result<Pinned<T>> {
        Pinned::zeroed(self.engine(), Kind::Pinned, len, alignment::<T>(align)?)
    }

    /// A buffer with whatever its memory held before.
    ///
    /// # Safety
    /// Each element is written before it is read.
    #[inline]
    pub unsafe fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        unsafe { Buffer::uninit(self.engine(), len) }
    }

    /// The same in pinned host memory.
    ///
    /// # Safety
    /// Each element is written before it is read.
    #[inline]
    pub unsafe fn pinned_uninit<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        // SAFETY: the caller's promise.
        unsafe { Pinned::uninit(self.engine(), len) }
    }

    /// Makes sure that a pool has `count` free blocks of `bytes` each, so that a loop which has no
    /// more than those at once allocates nothing from the driver.
    pub fn reserve(&self, memory: Memory, bytes: usize, count: usize) -> Result<()> {
        let total = byte_size::<u8>(bytes.saturating_mul(count))?;
        self.engine().reserve(memory, bytes, if total == 0 { 0 } else { count })
    }

    /// A new stream with default settings.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_builder().build()
    }

    /// Sets a stream's priority and means.
    pub fn stream_builder(&self) -> StreamBuilder<'_> {
        StreamBuilder::new(self)
    }
}

/// What was asked for, or more if `T` needs it.
fn alignment<T>(align: usize) -> Result<usize> {
    let valid = align.is_power_of_two() && align <= 1 << 30;
    if valid { Ok(align.max(align_of::<T>())) } else { Err(Error::BadAlignment(align)) }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
