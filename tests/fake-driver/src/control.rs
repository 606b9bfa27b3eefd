//! Exports that only the tests call.

use crate::abi::CUresult;
use crate::ledger::Ledger;
use crate::state::{State, lock};

fn ledger(state: &State) -> Ledger {
    Ledger { pending: state.streams.values().map(|stream| stream.work.len()).sum(), ..state.ledger }
}

#[unsafe(no_mangle)]
pub extern "C" fn fake_ledger() -> Ledger {
    ledger(&lock())
}

/// Makes the `nth` call from now return `status`, counting from 1.
#[unsafe(no_mangle)]
pub extern "C" fn fake_fail(nth: usize, status: u32) {
    let mut state = lock();
    (state.ledger.failure_in, state.failure) = (nth, CUresult(status));
}

/// Cancels a failure that is still to come, and returns the ledger as it stood at that instant.
#[unsafe(no_mangle)]
pub extern "C" fn fake_cancel_failure() -> Ledger {
    let mut state = lock();
    let ledger = ledger(&state);
    state.ledger.failure_in = 0;
    ledger
}

/// Stalls the next stream that is given work.
#[unsafe(no_mangle)]
pub extern "C" fn fake_stall() {
    lock().stall_next = true;
}

/// Lets all streams run again.
#[unsafe(no_mangle)]
pub extern "C" fn fake_resume() {
    let mut state = lock();
    state.stall_next = false;
    state.streams.values_mut().for_each(|stream| stream.stalled = false);
}

/// Plays the end of the process: every later call returns `CUDA_ERROR_DEINITIALIZED`.
#[unsafe(no_mangle)]
pub extern "C" fn fake_shut_down() {
    lock().shut_down = true;
}

/// Forgets a fatal error, as a new process would.
#[unsafe(no_mangle)]
pub extern "C" fn fake_revive() {
    lock().fatal = None;
}
