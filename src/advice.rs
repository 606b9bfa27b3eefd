//! Hints on where the driver should keep managed memory.

use crate::DeviceId;

/// A hint for a range of [`Managed`](crate::Managed) memory. It changes speed, never contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// Each reader keeps a copy, until the next write.
    ReadMostly,
    /// Pages stay on this device where they can. Unsetting clears it, whichever device is named.
    PreferredLocation(DeviceId),
    /// This device reaches pages where they are, without a fault.
    AccessedBy(DeviceId),
}

/// What the driver holds for every page of a range. What differs between them is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Advised {
    /// Whether it has [`Advice::ReadMostly`].
    pub read_mostly: bool,
    /// The device of its [`Advice::PreferredLocation`].
    pub preferred_location: Option<DeviceId>,
    /// The devices of its [`Advice::AccessedBy`].
    pub accessed_by: Vec<DeviceId>,
    /// Where these pages were last asked to go, perhaps for an earlier owner. They may have moved.
    pub last_prefetch: Option<DeviceId>,
}

impl Advice {
    pub(crate) fn device(self) -> Option<DeviceId> {
        match self {
            Self::ReadMostly => None,
            Self::PreferredLocation(device) | Self::AccessedBy(device) => Some(device),
        }
    }
}
