//! What a device reports about its use.

use crate::argument::{give, given};
use crate::device::Device;
use crate::status::{Status, guard};
use pitchline::Direction;
use std::mem::MaybeUninit;

/// One pool, in bytes, and the requests that it served from its cache and from the driver.
#[repr(C)]
pub struct PoolStats {
    pub live: usize,
    pub cached: usize,
    pub peak: usize,
    pub limit: usize,
    pub hits: u64,
    pub misses: u64,
}

/// The copies in one direction.
#[repr(C)]
pub struct Transfers {
    pub copies: u64,
    pub bytes: u64,
    pub errors: u64,
    /// The copies that needed no staging.
    pub direct: u64,
    /// Of those that were timed, or 0.
    pub bytes_per_second: f64,
}

#[repr(C)]
pub struct Stats {
    pub device: PoolStats,
    pub pinned: PoolStats,
    /// What stands in for pinned memory once that has run out.
    pub pageable: PoolStats,
    pub upload: Transfers,
    pub download: Transfers,
    pub on_device: Transfers,
    /// From another GPU to this one.
    pub peer: Transfers,
    pub on_host: Transfers,
}

fn convert(stats: &pitchline::Stats) -> Stats {
    let pool = |pitchline::PoolStats { live, cached, peak, limit, hits, misses, .. }| PoolStats {
        live,
        cached,
        peak,
        limit,
        hits,
        misses,
    };
    let transfers = |wanted| {
        let all @ pitchline::Transfers { copies, bytes, errors, .. } =
            stats.transfers(|direction, _| direction == wanted);
        let direct =
            stats.transfers(|direction, route| direction == wanted && route.is_direct()).copies;
        Transfers {
            copies,
            bytes,
            errors,
            direct,
            bytes_per_second: all.bandwidth().unwrap_or(0.0),
        }
    };
    Stats {
        device: pool(stats.device),
        pinned: pool(stats.pinned),
        pageable: pool(stats.pageable),
        upload: transfers(Direction::Upload),
        download: transfers(Direction::Download),
        on_device: transfers(Direction::OnDevice),
        peer: transfers(Direction::Peer),
        on_host: transfers(Direction::OnHost),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn pitchline_device_stats(
    device: Option<&Device>,
    stats: Option<&mut MaybeUninit<Stats>>,
) -> Status {
    guard(|| give(stats, || Ok(convert(&given(device, "device")?.inner.stats()))))
}

/// Sets all counts to zero, and each pool's peak to what it holds now.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_device_reset_stats(device: Option<&Device>) -> Status {
    guard(|| given(device, "device").map(|device| device.inner.reset_stats()))
}
