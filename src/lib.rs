//! Moves tensors between host and GPU at the speed of the link, whatever their layout, from one
//! binary that needs CUDA neither to build nor to run.
//!
//! ```
//! use pitchline::{Device, Layout};
//!
//! let device = Device::auto(); // the first usable GPU, else the CPU
//! let rgba: Vec<u8> = (0..24).collect();
//! let frame = device.upload(&rgba)?;
//! let rgb = frame.view(Layout::dense(&[2, 3, 4])?.slice(2, ..3)?)?;
//! assert_eq!(rgb.read()?[..6], [0, 1, 2, 4, 5, 6]);
//! # Ok::<(), pitchline::Error>(())
//! ```
//!
//! A [`Device`] allocates [`Buffer`]s and [`Pinned`] host memory from its pools. A [`Layout`]
//! turns a buffer or a slice into a [`View`] or a [`ViewMut`], and is checked there, once.
//!
//! Every transfer is the same copy between two views. Their layouts are reduced to the fewest
//! loops over bytes, and a [`Plan`] picks DMA, a kernel that packs or unpacks on the GPU, a pass
//! on the host, or a pipeline of them. [`sys`] is the driver API underneath.
//!
//! A [`Stream`] does the same copies without blocking. They own their host memory until their
//! [`Pending`] gives it back, and each waits for whatever else uses its buffers.
#![deny(unsafe_code, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../sys/mod.rs"]
pub mod sys;

/// A `tracing` event at a level, if that feature is on.
macro_rules! event {
    ($level:ident, $($fields:tt)*) => {{
        #[cfg(feature = "tracing")]
        tracing::event!(tracing::Level::$level, $($fields)*);
    }};
}

mod advice;
#[cfg(feature = "ndarray")]
mod array;
mod backend;
mod batch;
mod blocks;
mod buffer;
mod builder;
mod cpu;
mod cuda;
mod device;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod dtype;
mod dyn_buffer;
mod engine;
mod error;
mod event;
mod forecast;
mod foreign;
mod fork;
mod host;
mod info;
mod kernel;
mod layout;
mod managed;
mod memory;
mod order;
mod pending;
mod pinned;
mod plan;
mod pool;
mod prepared;
mod progress;
mod region;
mod registered;
mod shutdown;
mod stats;
mod stream;
mod strided;
mod view;
mod view_mut;
#[cfg(feature = "wgpu")]
mod webgpu;
#[cfg(feature = "wgpu")]
mod wgpu_sharing;
mod write_combined;

pub use advice::{Advice, Advised};
pub use buffer::Buffer;
pub use builder::DeviceBuilder;
pub use bytemuck::Pod;
pub use cuda::Grid;
pub use device::Device;
pub use dtype::{DType, Element};
pub use dyn_buffer::DynBuffer;
pub use error::{Error, Rejected, Result};
pub use event::Event;
pub use forecast::Plan;
pub use host::{Bytes, Sink, Source};
pub use info::{Capabilities, DeviceId, DeviceInfo};
pub use kernel::Kernel;
pub use layout::Layout;
pub use managed::Managed;
pub use memory::Memory;
pub use pending::Pending;
pub use pinned::Pinned;
pub use prepared::Prepared;
pub use progress::Progress;
pub use registered::{Registered, Registration};
pub use shutdown::{shutdown, shutdown_for_exit};
pub use stats::{Direction, PoolStats, Route, Stats, Transfers};
pub use stream::{Loan, Stream, StreamBuilder};
pub use view::View;
pub use view_mut::ViewMut;
#[cfg(feature = "wgpu")]
pub use wgpu;
pub use write_combined::WriteCombined;

use static_assertions::assert_impl_all;
use std::sync::{Mutex, MutexGuard, PoisonError};

assert_impl_all!(Device: Send, Sync, Clone);
assert_impl_all!(Buffer<u8>: Send, Sync);
assert_impl_all!(Pinned<u8>: Send, Sync);
assert_impl_all!(Managed<u8>: Send, Sync);
assert_impl_all!(Registered<u8>: Send, Sync);
assert_impl_all!(Plan: Send, Sync);
assert_impl_all!(View<'static, u8>: Send, Sync);
assert_impl_all!(ViewMut<'static, u8>: Send, Sync);
assert_impl_all!(Stream: Send, Sync);
assert_impl_all!(Kernel: Send, Sync);
assert_impl_all!(Prepared: Send, Sync);
assert_impl_all!(Event: Send, Sync);
assert_impl_all!(Pending<Pinned<u8>>: Send, Unpin);
assert_impl_all!(Error: Send, Sync, std::error::Error);

/// No user code runs under our locks, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/usage.md"))]
#[doc = concat!(include_str!("../docs/streams.md"), include_str!("../docs/memory.md"))]
#[doc = concat!(include_str!("../docs/embedding.md"), include_str!("../docs/from-cudarc.md"))]
#[cfg_attr(feature = "wgpu", doc = include_str!("../docs/wgpu.md"))]
struct Manual;
