//! The kinds of memory.

use std::fmt;

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// The GPU's own memory, and [`Managed`](crate::Managed) memory.
    Device,
    /// The buffers of a wgpu adapter that shares the host's memory. The host's cores copy them.
    Shared,
    /// Host memory that the GPU reaches directly.
    Pinned,
    /// Ordinary host memory.
    Pageable,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Device => "device",
            Self::Shared => "shared",
            Self::Pinned => "pinned",
            Self::Pageable => "pageable",
        })
    }
}

/// What an allocation is, within the pool of its [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Device,
    Managed,
    Pinned,
    WriteCombined,
    /// A user's memory, pinned where it is. It is never handed out again.
    Registered,
    Pageable,
}

impl Kind {
    /// Its pool, and what it is to a copy.
    #[inline]
    pub fn memory(self) -> Memory {
        match self {
            Self::Device | Self::Managed => Memory::Device,
            Self::Pinned | Self::WriteCombined | Self::Registered => Memory::Pinned,
            Self::Pageable => Memory::Pageable,
        }
    }
}

impl From<Memory> for Kind {
    #[inline]
    fn from(memory: Memory) -> Self {
        match memory {
            Memory::Device | Memory::Shared => Self::Device,
            Memory::Pinned => Self::Pinned,
            Memory::Pageable => Self::Pageable,
        }
    }
}
