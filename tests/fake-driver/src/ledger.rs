//! What the fake has handed out and seen. The tests include this file too.

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub device_bytes: usize,
    pub peak_device_bytes: usize,
    pub pinned_bytes: usize,
    pub peak_pinned_bytes: usize,
    /// Streams, modules and references to contexts.
    pub handles: usize,
    /// Work that is queued and has not run.
    pub pending: usize,
    pub calls: usize,
    pub allocations: usize,
    pub launches: usize,
    pub violations: usize,
    /// Calls to go until the one that was told to fail, or 0.
    pub failure_in: usize,
}
