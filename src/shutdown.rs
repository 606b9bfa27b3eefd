//! Waiting for our threads to end.

use crate::fork::Birth;
use crate::lock;
use std::cell::Cell;
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle};

/// Threads that end by themselves, once their work is done.
static ENDING: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

thread_local!(static OURS: Cell<bool> = const { Cell::new(false) });

/// `None` in a forked child, where the lock's holder may be gone.
fn ending() -> Option<&'static Mutex<Vec<JoinHandle<()>>>> {
    static BIRTH: OnceLock<Birth> = OnceLock::new();
    (!BIRTH.get_or_init(Birth::now).is_inherited()).then_some(&ENDING)
}

/// One of our threads. It is dropped once the thread will end by itself.
pub(crate) struct Ending(Option<JoinHandle<()>>);

impl Ending {
    pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> std::io::Result<Self> {
        let body = || {
            OURS.set(true);
            body();
        };
        thread::Builder::new().name(name).spawn(body).map(|thread| Self(Some(thread)))
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        if let Some(mut threads) = ending().map(lock) {
            threads.retain(|thread| !thread.is_finished());
            threads.extend(self.0.take());
        }
    }
}

/// Waits until all that has been dropped is let go, and ends the threads that nothing needs.
///
/// Work in flight lands, and the owners of its memory are dropped. A host calls this before it tears
/// down what those owners use, such as an interpreter. Exiting needs no such call, handles that are
/// still live keep working, and threads start again when they are needed.
pub fn shutdown() {
    // An owner that is being dropped may call here, on one of them.
    if OURS.get() {
        return;
    }
    crate::strided::dismiss();
    while let Some(thread) = ending().and_then(|threads| lock(threads).pop()) {
        drop(thread.join());
    }
}
