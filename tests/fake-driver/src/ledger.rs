//! What the fake has handed out and seen. The tests include this file too.

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub device_bytes: usize,
    pub peak_device_bytes: usize,
    pub pinned_bytes: usize,
    pub peak_pinned_bytes: usize,
    /// Streams, events, modules and references to contexts.
    pub handles: usize,
    /// Work that is queued and has not run.
    pub pending: usize,
    pub calls: usize,
    pub allocations: usize,
    pub launches: usize,
    /// Calls of the batch function, in its older and its newer form.
    pub batches: [usize; 2],
    /// Calls that advise or prefetch, in their older and their newer form.
    pub hints: [usize; 2],
    pub write_combined_bytes: usize,
    /// Calls that enable peer access, and work that has used it.
    pub peer_grants: usize,
    pub peer_work: usize,
    /// The most urgent priority that a stream was made with.
    pub priority: i32,
    pub violations: usize,
    /// Calls to go until the one that was told to fail, or 0.
    pub failure_in: usize,
}
