//! Locks, threads and time, which loom replaces with its own.

pub(super) use crate::lock;
pub(super) use crate::shutdown::is_exiting;
pub(super) use std::sync::atomic::AtomicBool;
pub(super) use std::sync::{Condvar, Mutex};

use crate::shutdown::Ending;
use std::sync::{MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// A wait spins this long, since a sleep would be most of it.
const SPIN: Duration = Duration::from_micros(500);
/// After that, it sleeps for this fraction of the time so far, up to this long.
const SLEEP: (u32, Duration) = (32, Duration::from_millis(1));

/// Whether the thread started. A shutdown calls `dismiss`, and waits for it.
pub(super) fn spawn(
    body: impl FnOnce() + Send + 'static,
    dismiss: impl FnOnce() + Send + 'static,
) -> bool {
    Ending::spawn("pitchline-watch".into(), body).map(|thread| thread.when(dismiss)).is_ok()
}

/// Waits for a notification, or until `time` is up.
pub(super) fn nap<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    time: Duration,
) -> MutexGuard<'a, T> {
    condvar.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0
}

/// Lets `time` pass. With none, it only offers the core to others.
pub(super) fn pause(time: Duration) {
    if time.is_zero() { thread::yield_now() } else { thread::sleep(time) }
}

/// The pace of asking whether work is done.
pub(super) struct Patience {
    since: Instant,
    spins: bool,
}

impl Patience {
    pub fn new(spins: bool) -> Self {
        Self { since: Instant::now(), spins }
    }

    pub fn waited(&self) -> Duration {
        self.since.elapsed()
    }

    /// How long to sleep before asking again, if at all.
    pub fn interval(&self) -> Option<Duration> {
        let waited = self.waited();
        (!self.spins || waited > SPIN).then(|| (waited.max(SPIN) / SLEEP.0).min(SLEEP.1))
    }
}
