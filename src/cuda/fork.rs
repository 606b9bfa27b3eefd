//! Notices a fork, after which the driver must not be called.

use crate::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Marks every child that is forked from now on.
pub(super) fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKED.store(true, Relaxed);
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only stores to an atomic, which is safe in a forked child.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

pub(super) fn check() -> Result<()> {
    if FORKED.load(Relaxed) { Err(Error::Forked) } else { Ok(()) }
}
