//! Which device is which, and what it can do.

use std::fmt;

/// Names a device. It prints as `cpu`, `cuda:N` or `wgpu:N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceId {
    /// The host.
    Cpu,
    /// The GPU with this ordinal among the visible ones.
    Cuda(usize),
    /// The adapter with this ordinal among wgpu's. An adopted device counts as the first.
    Wgpu(usize),
}

/// What a device is. Only CUDA tells the optional parts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Which one it is.
    pub id: DeviceId,
    /// The GPU's model, or the host's architecture.
    pub name: String,
    /// The UUID that `nvidia-smi -L` shows after `GPU-` or `MIG-`.
    pub uuid: Option<String>,
    /// The newest CUDA version that the driver supports, as major and minor.
    pub driver_version: Option<(u32, u32)>,
    /// The GPU's memory in bytes.
    pub total_memory: Option<usize>,
    /// How many copies it can do beside its kernels.
    pub copy_engines: usize,
    /// What it can do.
    pub capabilities: Capabilities,
}

bitflags::bitflags! {
    /// What a device can do, as its driver says. For pairs of devices, see
    /// [`Device::can_reach`](crate::Device::can_reach).
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Capabilities: u32 {
        /// It has managed memory.
        const UNIFIED_MEMORY = 1;
        /// The host may touch managed memory while kernels run.
        const CONCURRENT_ACCESS = 1 << 1;
        /// Managed memory takes advice, and can be prefetched.
        const ADVICE = 1 << 2;
        /// Kernels reach pinned memory: CUDA's by the host's own addresses, and wgpu's as buffers.
        const MAPPING = 1 << 3;
        /// Memory can be pinned in place.
        const REGISTRATION = 1 << 4;
        /// So can memory that the host cannot write.
        const READ_ONLY_REGISTRATION = 1 << 5;
        /// Kernels reach registered memory too, by the host's own addresses.
        const REGISTERED_MAPPING = 1 << 6;
        /// The driver has stream-ordered memory pools.
        const POOLS = 1 << 7;
        /// Copies overlap kernels.
        const COPY_ENGINE = 1 << 8;
        /// Uploads and downloads overlap each other.
        const TWO_WAY_COPY = 1 << 9;
        /// The driver takes many copies in one call.
        const BATCH_COPY = 1 << 10;
        /// Its memory is the host's.
        const INTEGRATED = 1 << 11;
        /// Events have times.
        const TIMING = 1 << 12;
    }
}

impl fmt::Display for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bitflags::parser::to_writer(self, f)
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
            Self::Wgpu(ordinal) => write!(f, "wgpu:{ordinal}"),
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}
