//! The kinds of memory.

use std::fmt;

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// What a [`Buffer`](crate::Buffer) holds.
    Device,
    /// Host memory that the GPU reaches directly.
    Pinned,
    /// Ordinary host memory.
    Pageable,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Pageable => "pageable",
        })
    }
}
