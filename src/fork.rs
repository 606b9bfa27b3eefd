//! Notices forks. A child has its parent's memory, but not its threads or its GPU.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Differs between a process and each of its ancestors.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// The process in which something was made.
#[derive(Clone, Copy)]
pub(crate) struct Birth(usize);

impl Birth {
    pub fn now() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                GENERATION.fetch_add(1, Relaxed);
            }
            use std::sync::atomic::AtomicBool;
            // Not a `Once`, which a fork could leave locked. Registering twice is harmless.
            static WATCHING: AtomicBool = AtomicBool::new(false);
            if !WATCHING.load(Relaxed) {
                // SAFETY: the handler only changes an atomic, which is safe in a forked child.
                let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
                WATCHING.store(status == 0, Relaxed);
            }
        }
        Self(GENERATION.load(Relaxed))
    }

    /// Whether that was a parent of this process.
    pub fn is_inherited(self) -> bool {
        self.0 != GENERATION.load(Relaxed)
    }
}
