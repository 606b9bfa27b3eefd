//! What the driver's status codes mean. None of this needs the driver.

use super::CUresult;
use std::fmt;

/// A driver function that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call} failed with {status}")]
pub struct CallError {
    /// The function's name.
    pub call: &'static str,
    /// What it returned.
    pub status: CUresult,
}

macro_rules! statuses {
    ($($fatal:literal: $($name:ident)|+ => $advice:literal,)*) => {
        impl CUresult {
            /// The name, the advice and whether the context is lost.
            fn facts(self) -> Option<(&'static str, &'static str, bool)> {
                match self {
                    $($(Self::$name => Some((stringify!($name), $advice, $fatal)),)+)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    false: CUDA_SUCCESS => "no error",
    false: CUDA_ERROR_INVALID_VALUE | CUDA_ERROR_INVALID_HANDLE | CUDA_ERROR_INVALID_CONTEXT
        | CUDA_ERROR_INVALID_DEVICE => "the driver refused an argument",
    false: CUDA_ERROR_OUT_OF_MEMORY => "free some memory, or ask for less",
    false: CUDA_ERROR_NOT_INITIALIZED
        => "a process forked after CUDA was initialised cannot use it; exec instead",
    false: CUDA_ERROR_STUB_LIBRARY
        => "this is the toolkit's stub, not a driver; take its folder off the library path",
    false: CUDA_ERROR_DEVICE_UNAVAILABLE => "the GPU is busy or in an exclusive compute mode",
    false: CUDA_ERROR_NO_DEVICE => "no GPU is visible; check CUDA_VISIBLE_DEVICES",
    false: CUDA_ERROR_NO_BINARY_FOR_GPU | CUDA_ERROR_INVALID_PTX | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        => "the driver cannot compile this kernel for this GPU",
    false: CUDA_ERROR_JIT_COMPILER_NOT_FOUND | CUDA_ERROR_JIT_COMPILATION_DISABLED
        => "the driver's PTX compiler is missing or disabled",
    false: CUDA_ERROR_NOT_FOUND => "the symbol is missing; a newer driver may have it",
    false: CUDA_ERROR_PEER_ACCESS_UNSUPPORTED | CUDA_ERROR_TOO_MANY_PEERS
        => "this GPU cannot reach the other's memory",
    false: CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED | CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
        => "that was done before",
    false: CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
        => "the kernel has too many threads for its registers, or the wrong arguments",
    false: CUDA_ERROR_NOT_READY => "the work has not finished",
    false: CUDA_ERROR_NOT_SUPPORTED => "this driver or GPU does not have the feature",
    false: CUDA_ERROR_SYSTEM_NOT_READY
        => "the system is not ready; start the driver's daemons, such as nvidia-fabricmanager",
    false: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
        => "the library and the kernel driver differ in version; reboot or reinstall the driver",
    false: CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
        => "this GPU cannot use the forward-compatibility package; remove cuda-compat",
    false: CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED | CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
        | CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => "the call conflicts with a graph capture",
    false: CUDA_ERROR_UNKNOWN
        => "a prohibited GPU or a driver fault; check the compute mode, reload nvidia-uvm or reboot",
    true: CUDA_ERROR_DEINITIALIZED => "the driver is shutting down with the process",
    true: CUDA_ERROR_CONTEXT_IS_DESTROYED => "other code in this process reset the GPU's context",
    true: CUDA_ERROR_ECC_UNCORRECTABLE | CUDA_ERROR_CONTAINED | CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_LAUNCH_TIMEOUT | CUDA_ERROR_ASSERT | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ILLEGAL_INSTRUCTION | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE | CUDA_ERROR_INVALID_PC | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_TENSOR_MEMORY_LEAK | CUDA_ERROR_MPS_CLIENT_TERMINATED
        | CUDA_ERROR_EXTERNAL_DEVICE => "work on the GPU faulted; restart the process",
}

impl CallError {
    /// Whether the context is unusable from now on.
    pub fn is_fatal(self) -> bool {
        // These can fail that way by themselves. If it was the GPU's work, the next call says so too.
        let alone = [
            "cuMemAlloc_v2",
            "cuMemHostAlloc",
            "cuMemHostRegister_v2",
            "cuStreamCreateWithPriority",
        ];
        let excused =
            self.status == CUresult::CUDA_ERROR_EXTERNAL_DEVICE && alone.contains(&self.call);
        !excused && self.status.facts().is_some_and(|(_, _, fatal)| fatal)
    }
}

impl CUresult {
    /// Whether it tells nothing of what went wrong.
    pub(crate) fn is_unexplained(self) -> bool {
        self == Self::CUDA_ERROR_UNKNOWN || self.facts().is_none()
    }
}

impl fmt::Display for CUresult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.facts() {
            Some((name, advice, _)) => write!(f, "{name} ({}): {advice}", self.0),
            None => write!(f, "CUDA error {}", self.0),
        }
    }
}
