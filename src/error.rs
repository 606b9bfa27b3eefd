//! The one error type.

use crate::sys::{CUresult, CallError, LoadError};
use crate::{Capabilities, DType, DeviceId, Layout, Memory};
use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. An error about the arguments comes before any byte moves.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // Each message explains its variant and fields.
pub enum Error {
    #[error("rank {rank} is above the limit of {}; merge some axes", Layout::MAX_RANK)]
    RankTooHigh { rank: usize },
    #[error("the shape has {shape} axes but there are {strides} strides; give one for each axis")]
    RankMismatch { shape: usize, strides: usize },
    #[error("overflow: {0} does not fit in the address space")]
    Overflow(String),
    #[error("there is no axis {axis} in a layout of rank {rank}")]
    NoSuchAxis { axis: usize, rank: usize },
    #[error("{axes:?} is not a permutation: name each of the {rank} axes once")]
    BadPermutation { axes: Vec<usize>, rank: usize },
    #[error("the range {start}..{end} is not within 0..{len}")]
    BadRange { start: usize, end: usize, len: usize },
    #[error("a step of 0 goes nowhere; use 1 or more, or broadcast")]
    ZeroStep,
    #[error("a pitch of {pitch} is below the row's {row} elements")]
    PitchTooSmall { pitch: usize, row: usize },
    #[error(
        "a pitch of {pitch} bytes is no multiple of the {element}-byte element; use a smaller element type"
    )]
    PitchNotWhole { pitch: usize, element: usize },
    #[error(
        "the view is out of bounds: it reaches elements {first} to {last}, and there are {len}"
    )]
    OutOfBounds { first: isize, last: isize, len: usize },
    #[error(
        "shape {shape:?} with strides {strides:?} overlaps itself, so it cannot be a destination"
    )]
    Overlap { shape: Vec<usize>, strides: Vec<isize> },
    #[error("the source has a length of {src} elements, and the destination of {dst}")]
    LengthMismatch { src: usize, dst: usize },
    #[error("shape {src:?} does not fit shape {dst:?}; permute, slice or broadcast one of them")]
    ShapeMismatch { src: Vec<usize>, dst: Vec<usize> },
    #[error("the element type {0} is zero-sized, so there is nothing to store")]
    ZeroSizedElement(&'static str),
    #[error(
        "this belongs to {found}, and the call is on another device or context, {expected}; \
         use the owner or one of its streams"
    )]
    WrongDevice { found: DeviceId, expected: DeviceId },
    #[error(
        "a stream cannot borrow host memory; give it a Vec, a Pinned or an Arc, or copy without it"
    )]
    BorrowedHostMemory,
    #[error("only a single blocking copy reports progress; use a view without a callback")]
    ProgressUnsupported,
    #[error("there is no block {index} among the {len} of the {side}")]
    NoSuchBlock { side: &'static str, index: usize, len: usize },
    #[error("block {index} of the destination is named twice")]
    DuplicateBlock { index: usize },
    #[error("the stream's thread cannot run: {0}")]
    Thread(String),
    #[error(
        "out of {memory} memory: {requested} bytes requested, {live} live, {cached} cached, limit {limit}; {}",
        remedy(*largest)
    )]
    OutOfMemory {
        memory: Memory,
        requested: usize,
        live: usize,
        cached: usize,
        limit: usize,
        largest: Option<usize>,
    },
    #[error("the host cannot allocate a Vec of {requested} bytes; read the view in parts")]
    HostAllocation { requested: usize },
    #[error("{bytes} bytes are no whole number of {element}-byte elements")]
    PartialElement { bytes: usize, element: usize },
    #[error("an alignment of {0} is not a power of two up to 2^30")]
    BadAlignment(usize),
    #[error("there can be no {bytes} bytes at {address:#x}; check the pointer and the length")]
    BadAddress { address: usize, bytes: usize },
    #[error("some of the {bytes} bytes at {address:#x} are pinned already; use them as they are")]
    AlreadyRegistered { address: usize, bytes: usize },
    #[error("{device} lacks the capability {needs}; check its capabilities, and copy instead")]
    Unsupported { device: DeviceId, needs: Capabilities },
    #[error("the elements are {found}, and were asked for as {expected}")]
    WrongDType { found: DType, expected: DType },
    #[error("{0:?} names no element type; use one such as u8, f16, bf16 or float32")]
    BadDTypeName(String),
    #[error("this thread has no current CUDA context; name one, or open the GPU by its ordinal")]
    NoContext,
    #[error("the buffer is on {0}, whose memory the host cannot borrow; read it instead")]
    NotOnHost(DeviceId),
    #[error(
        "{0} is no CUDA device, so it has no raw streams, device pointers or PTX; branch on its id"
    )]
    NotCuda(DeviceId),
    #[error(
        "{address:#x} is not GPU memory; check the pointer and the length, or adopt it on the CPU"
    )]
    NotOnGpu { address: usize },
    #[error("{address:#x} is no multiple of {align}, which these elements need; use them as bytes")]
    Misaligned { address: usize, align: usize },
    #[error("the memory was lent to us read-only; copy it to a new buffer")]
    ReadOnly,
    #[error(
        "the stream is capturing a graph, and this call cannot be replayed; use a prepared copy"
    )]
    Capturing,
    #[error("the copy cannot be prepared, because {0}")]
    NotPreparable(&'static str),
    #[error("the kernel cannot be loaded: {0}")]
    BadKernel(String),
    #[error("the DLPack tensor cannot be used: {0}")]
    BadTensor(String),
    #[error("the progress callback cancelled the copy after {done} of {total} bytes")]
    Cancelled { done: usize, total: usize },
    #[error(
        "{0:?} names no device; in PITCHLINE_DEVICE or elsewhere, use cpu, cuda, cuda:N, wgpu, wgpu:N or auto"
    )]
    BadDeviceName(String),
    #[error(
        "there is no device cuda:{ordinal}; the driver shows {count} (see CUDA_VISIBLE_DEVICES)"
    )]
    NoSuchDevice { ordinal: usize, count: usize },
    /// No driver is usable.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// A driver call failed. The device is still usable.
    #[error(transparent)]
    Driver(CallError),
    /// The device has failed for good, and every later call on it repeats this. CUDA says in which call.
    #[error("the device is lost{}", .0.map(|cause| format!(": {cause}")).unwrap_or_default())]
    DeviceLost(Option<CallError>),
    #[error("there is no device wgpu:{ordinal}; wgpu shows {count} adapters")]
    NoSuchAdapter { ordinal: usize, count: usize },
    /// Something cannot be done through wgpu. The device is still usable.
    #[error("wgpu: {0}")]
    Wgpu(String),
    #[error(
        "GPUs and work in flight do not survive a fork; start after forking, or exec in the child"
    )]
    Forked,
}

/// `largest` is the device's largest buffer, if that is the cause.
fn remedy(largest: Option<usize>) -> String {
    match largest {
        Some(largest) => {
            format!("this device allows no buffer above {largest} bytes, so use several")
        }
        None => "drop buffers, ask for less or raise the limit".into(),
    }
}

impl Error {
    /// Whether the driver did not accept the arguments of a call.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Driver(error) if error.status == CUresult::CUDA_ERROR_INVALID_VALUE)
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        if error.is_fatal() { Self::DeviceLost(Some(error)) } else { Self::Driver(error) }
    }
}

/// The failure of a call that takes a value, with that value. `?` turns it into an [`Error`].
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Rejected<V> {
    /// Why the call failed.
    pub error: Error,
    /// What it was given. A destination may have been written in part.
    pub value: V,
}

impl<V> fmt::Debug for Rejected<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<V> From<Rejected<V>> for Error {
    fn from(rejected: Rejected<V>) -> Self {
        rejected.error
    }
}
