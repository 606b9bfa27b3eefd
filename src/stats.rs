//! What a device reports about its use.

/// A snapshot of a device's pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Buffers, and the scratch of copies.
    pub device: PoolStats,
    /// [`Pinned`](crate::Pinned) blocks, and the staging of copies.
    pub pinned: PoolStats,
    /// What stands in for pinned memory once that has run out.
    pub pageable: PoolStats,
    /// How many blocks, for reads or for staging, were pageable for want of pinned memory.
    pub pageable_fallbacks: u64,
}

/// One pool, in bytes. It holds `live + cached` from the driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// In use, with rounding.
    pub live: usize,
    /// Kept for reuse.
    pub cached: usize,
    /// The most that `live + cached` may be.
    pub limit: usize,
}
