//! What a device reports about its use.

use std::fmt;
use std::time::Duration;

/// A snapshot of a device's pools, and of its copies since it was opened or
/// [reset](crate::Device::reset_stats). It prints as a table.
///
/// ```
/// # use pitchline::{Device, Direction};
/// let device = Device::auto();
/// device.upload(&[0u8; 1000])?;
/// let uploads = device.stats().transfers(|direction, _| direction == Direction::Upload);
/// assert_eq!((uploads.copies, uploads.bytes), (1, 1000));
/// # Ok::<(), pitchline::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Buffers, managed memory and the scratch of copies.
    pub device: PoolStats,
    /// Pinned, mapped, write-combined and registered memory, and the staging of copies.
    pub pinned: PoolStats,
    /// What stands in for pinned memory once that has run out.
    pub pageable: PoolStats,
    /// How many blocks, for reads or for staging, were pageable for want of pinned memory.
    pub pageable_fallbacks: u64,
    /// The copies in each direction and on each route that has had any.
    pub routes: Vec<(Direction, Route, Transfers)>,
}

/// One pool. It holds `live + cached` bytes from the driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Bytes in use, with rounding.
    pub live: usize,
    /// Bytes that are kept for reuse.
    pub cached: usize,
    /// The most that `live + cached` has been.
    pub peak: usize,
    /// The most that it may be.
    pub limit: usize,
    /// Requests that it served from its cache.
    pub hits: u64,
    /// Requests for which it got memory from the driver.
    pub misses: u64,
}

/// Where a copy goes. On the CPU device too, buffers count as the device's side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Direction {
    /// From the host to the device.
    Upload,
    /// From the device to the host.
    Download,
    /// Within the device.
    OnDevice,
    /// From another GPU to this one.
    Peer,
    /// Within the host, as to a mapped buffer.
    OnHost,
}

/// How a copy ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Direct, by the copy engine. The driver may stage a small slice itself.
    Dma,
    /// Direct, by a kernel.
    Kernel,
    /// Direct, by the host's cores.
    Host,
    /// Staged in device memory, where a kernel packs or unpacks it.
    Scratch,
    /// Staged in pinned memory, which the host's cores fill or drain.
    Ring,
    /// A batch, however its pieces ran. It counts once, in the direction of its first piece.
    Batch,
    /// A slower way than the best, for want of staging, kernels or peer access.
    Fallback,
}

/// Totals of some copies.
///
/// Not every copy is timed, since a clock costs more than counting does: of those below 1 MiB a
/// sample stands for all, and those that a stream leaves to the GPU alone are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfers {
    /// How many succeeded.
    pub copies: u64,
    /// Their bytes.
    pub bytes: u64,
    /// How many failed or were cancelled under way. Bad arguments do not count.
    pub errors: u64,
    /// How long the timed ones took, without waiting for other work.
    pub time: Duration,
    /// The bytes that `time` stands for.
    pub timed_bytes: u64,
}

impl Direction {
    pub(crate) const ALL: [Self; 5] =
        [Self::Upload, Self::Download, Self::OnDevice, Self::Peer, Self::OnHost];
}

impl Route {
    pub(crate) const ALL: [Self; 7] = [
        Self::Dma,
        Self::Kernel,
        Self::Host,
        Self::Scratch,
        Self::Ring,
        Self::Batch,
        Self::Fallback,
    ];

    /// Whether the bytes go straight from source to destination.
    pub fn is_direct(self) -> bool {
        matches!(self, Self::Dma | Self::Kernel | Self::Host)
    }
}

impl Transfers {
    /// Bytes per second, if any copy was timed.
    pub fn bandwidth(&self) -> Option<f64> {
        (!self.time.is_zero()).then(|| self.timed_bytes as f64 / self.time.as_secs_f64())
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            copies: self.copies + other.copies,
            bytes: self.bytes.saturating_add(other.bytes),
            errors: self.errors + other.errors,
            time: self.time + other.time,
            timed_bytes: self.timed_bytes.saturating_add(other.timed_bytes),
        }
    }
}

impl Stats {
    /// The sum over the directions and routes that `select` accepts.
    pub fn transfers(&self, select: impl Fn(Direction, Route) -> bool) -> Transfers {
        let selected =
            self.routes.iter().filter(|&&(direction, route, _)| select(direction, route));
        selected.map(|row| row.2).fold(Transfers::default(), Transfers::plus)
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, pool) in
            [("device", self.device), ("pinned", self.pinned), ("pageable", self.pageable)]
        {
            let PoolStats { live, cached, peak, hits, misses, .. } = pool;
            write!(f, "{name:18} {live} B live, {cached} cached, {peak} at the peak")?;
            writeln!(f, "; {hits} hits, {misses} misses")?;
        }
        for (direction, route, transfers) in &self.routes {
            let (name, Transfers { copies, bytes, errors, .. }) =
                (format!("{direction:?} {route:?}"), transfers);
            write!(f, "{name:18} {copies} copies, {bytes} B, {errors} errors")?;
            if let Some(speed) = transfers.bandwidth() {
                write!(f, "; {:.2} GB/s", speed / 1e9)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
