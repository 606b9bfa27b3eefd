//! The CUDA driver API, resolved at run time.
//!
//! [`driver`] finds and initialises the library once per process. Its functions are methods of
//! [`Api`], under their exported names. One that the installed driver lacks returns
//! [`CUresult::CUDA_ERROR_NOT_FOUND`]; none panics.
//!
//! ```
//! match pitchline::sys::driver() {
//!     Ok(driver) => println!("CUDA {} from {}", driver.version(), driver.path().display()),
//!     Err(reason) => println!("{reason}"),
//! }
//! ```
#![allow(unsafe_code)]

mod loader;
mod search;
mod status;
#[macro_use]
mod table;

#[allow(missing_docs, non_camel_case_types, non_snake_case)]
#[allow(clippy::undocumented_unsafe_blocks)]
mod bindings {
    #[cfg(not(feature = "bindgen"))]
    include!("bindings.rs");
    #[cfg(feature = "bindgen")]
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub use bindings::*;
pub use loader::{Attempt, Driver, Failure, LoadError, driver};
pub use status::CallError;

/// The legacy default stream of the current context. A null stream is the same.
pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);
/// The calling thread's own default stream in the current context.
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);

bitflags::bitflags! {
    /// Flags of [`Api::cuMemHostAlloc`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct HostAllocFlags: u32 {
        /// Pinned for every context.
        const PORTABLE = CU_MEMHOSTALLOC_PORTABLE;
        /// Reachable from kernels.
        const DEVICE_MAP = CU_MEMHOSTALLOC_DEVICEMAP;
        /// Not cached by the host.
        const WRITE_COMBINED = CU_MEMHOSTALLOC_WRITECOMBINED;
    }

    /// Flags of [`Api::cuMemHostRegister_v2`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct HostRegisterFlags: u32 {
        /// Pinned for every context.
        const PORTABLE = CU_MEMHOSTREGISTER_PORTABLE;
        /// Reachable from kernels.
        const DEVICE_MAP = CU_MEMHOSTREGISTER_DEVICEMAP;
        /// The GPU only reads it.
        const READ_ONLY = CU_MEMHOSTREGISTER_READ_ONLY;
    }

    /// Flags of [`Api::cuStreamCreate`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct StreamFlags: u32 {
        /// Not ordered against the legacy default stream.
        const NON_BLOCKING = CU_STREAM_NON_BLOCKING;
    }

    /// Flags of [`Api::cuEventCreate`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct EventFlags: u32 {
        /// Records no time, which is cheaper.
        const DISABLE_TIMING = CU_EVENT_DISABLE_TIMING;
    }
}

static_assertions::assert_eq_size!(CUresult, u32);
static_assertions::assert_eq_size!(CUdeviceptr, u64);
#[cfg(target_pointer_width = "64")]
static_assertions::const_assert!(
    size_of::<CUDA_MEMCPY2D>() == 128 && size_of::<CUDA_MEMCPY3D>() == 200
);
static_assertions::assert_impl_all!(Driver: Send, Sync);

#[cfg(all(test, feature = "bindgen"))]
#[test]
fn checked_in_bindings_are_current() {
    let fresh = include_str!(concat!(env!("OUT_DIR"), "/bindings.rs"));
    let remedy = concat!("cp ", env!("OUT_DIR"), "/bindings.rs sys/");
    assert!(fresh == include_str!("bindings.rs"), "run: {remedy}");
}
