//! Runs tests on the fake driver, and controls it.

#[path = "../fake-driver/src/ledger.rs"]
mod ledger;

pub use ledger::Ledger;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;

/// The library, which Cargo builds beside the test programs.
pub fn path() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}fake_driver{DLL_SUFFIX}"))
}

/// Runs `body` in a process whose driver is the fake. Nothing may be leaked or violated.
pub fn with_fake(config: &str, body: impl FnOnce()) {
    with_fake_and(config, &[], body);
}

pub fn with_fake_and(config: &str, more: &[(&str, &str)], body: impl FnOnce()) {
    let path = path();
    let library = ("PITCHLINE_CUDA_LIBRARY", path.to_str().unwrap());
    let ours = [library, ("FAKE_CUDA", config), ("CUDA_VISIBLE_DEVICES", "0")];
    super::isolated(&[&ours, more].concat(), || {
        body();
        // What was dropped in flight is let go by another thread.
        super::eventually(|| ledger().handles == 0);
        assert_balanced("at the end");
    });
}

/// Nothing is left allocated, and no rule has been broken.
pub fn assert_balanced(when: &str) {
    let ledger @ Ledger { device_bytes, pinned_bytes, handles, violations, .. } = ledger();
    assert_eq!([device_bytes, pinned_bytes, handles, violations], [0; 4], "{when}: {ledger:?}");
}

/// An export of a driver library.
///
/// # Safety
/// `F` is its type.
pub unsafe fn export<F: Copy>(path: impl Into<PathBuf>, name: &str) -> F {
    // SAFETY: the library is a driver, and is never unloaded. The type is the caller's promise.
    unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(path.into()).unwrap());
        *library.get(name).unwrap()
    }
}

pub fn ledger() -> Ledger {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn() -> Ledger>(path(), "fake_ledger")() }
}

/// Makes the `nth` driver call from now fail, counting from 1.
pub fn fail(nth: usize, status: u32) {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn(usize, u32)>(path(), "fake_fail")(nth, status) }
}

/// Undoes [`fail`]. The ledger is from that instant, so that no other thread fails in between.
pub fn cancel_failure() -> Ledger {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn() -> Ledger>(path(), "fake_cancel_failure")() }
}

/// Stalls the next stream that is given work.
pub fn stall() {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn()>(path(), "fake_stall")() }
}

pub fn resume() {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn()>(path(), "fake_resume")() }
}

pub fn shut_down() {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn()>(path(), "fake_shut_down")() }
}

/// Forgets a fatal error.
pub fn revive() {
    // SAFETY: this is its type.
    unsafe { export::<extern "C" fn()>(path(), "fake_revive")() }
}
