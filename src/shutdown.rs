//! Waiting for our threads to end.

use crate::fork::Birth;
use crate::lock;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle};

/// Letting one thing go may drop another in flight. A chain is followed this far, and no further,
/// since a thread that keeps working looks the same.
const ROUNDS: usize = 16;

/// Threads that end by themselves, once their work is done.
static ENDING: Mutex<Vec<Thread>> = Mutex::new(Vec::new());
static EXITING: AtomicBool = AtomicBool::new(false);

thread_local!(static OURS: Cell<bool> = const { Cell::new(false) });

struct Thread {
    handle: JoinHandle<()>,
    /// Tells it to take on nothing new.
    dismiss: Option<Box<dyn FnOnce() + Send>>,
}

/// `None` in a forked child, where the lock's holder may be gone.
fn ending() -> Option<&'static Mutex<Vec<Thread>>> {
    static BIRTH: OnceLock<Birth> = OnceLock::new();
    (!BIRTH.get_or_init(Birth::now).is_inherited()).then_some(&ENDING)
}

/// One of our threads. It is dropped once the thread will end by itself.
pub(crate) struct Ending(Option<Thread>);

impl Ending {
    pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> std::io::Result<Self> {
        let body = || {
            OURS.set(true);
            body();
        };
        let handle = thread::Builder::new().name(name).spawn(body)?;
        Ok(Self(Some(Thread { handle, dismiss: None })))
    }

    /// Drops one that will end by itself only after `dismiss`.
    pub fn when(mut self, dismiss: impl FnOnce() + Send + 'static) {
        if let Some(thread) = &mut self.0 {
            thread.dismiss = Some(Box::new(dismiss));
        }
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        if let Some(mut threads) = ending().map(lock) {
            threads.retain(|thread| !thread.handle.is_finished());
            threads.extend(self.0.take());
        }
    }
}

/// Whether our threads may no longer run a user's code.
pub(crate) fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

/// Waits until all that has been dropped is let go, and ends the threads that nothing needs.
///
/// Work in flight lands, and the owners of its memory are dropped, so hold no lock that they take.
/// Exiting needs no such call, handles that are still live keep working, and threads start again when
/// they are needed. In a forked child, it waits for nothing.
pub fn shutdown() {
    // An owner that is being dropped may call here, on one of them.
    if OURS.get() {
        return;
    }
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = ending().map(|_| lock(&TURN));
    for threads in ending().into_iter().cycle().take(ROUNDS) {
        // A stream's last copies may have started the crew again.
        crate::strided::dismiss();
        let mut threads = std::mem::take(&mut *lock(threads));
        threads.iter_mut().filter_map(|thread| thread.dismiss.take()).for_each(|dismiss| dismiss());
        threads.into_iter().for_each(|thread| drop(thread.handle.join()));
    }
}

/// The same for good: from now on, an owner that would be dropped on one of our threads is leaked.
///
/// A host calls this before it tears down what owners use, such as an interpreter.
pub fn shutdown_for_exit() {
    shutdown();
    EXITING.store(true, SeqCst);
    // One may have been on its way out just then.
    shutdown();
}
