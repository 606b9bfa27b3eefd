//! The C interface. Each function converts its arguments, and calls the Rust one.
//!
//! References and boxes are C's pointers, so each may be null. The header states what C must ensure.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::missing_safety_doc)] // The comments go into the header, where everything is unsafe.

mod argument;
mod buffer;
mod capsule;
mod copy;
mod device;
mod dlpack;
mod stats;
mod status;
mod stream;
mod view;

/// Waits until all that has been freed is let go, and ends the threads that nothing needs.
///
/// Hold no lock that an owner or a deleter takes. Exiting needs no such call, and live handles keep working.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_shutdown() {
    status::quietly(pitchline::shutdown);
}

/// The same for good: from now on, our threads leak an owner or a tensor rather than release it.
///
/// Call it before tearing down what those use, such as an interpreter.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_shutdown_for_exit() {
    status::quietly(pitchline::shutdown_for_exit);
}

#[test]
fn the_header_is_current() -> Result<(), Box<dyn std::error::Error>> {
    let config = cbindgen::Config::from_file("cbindgen.toml")?;
    let header = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate()?;
    assert!(!header.write_to_file("include/pitchline.h"), "pitchline.h was stale; commit it");
    Ok(())
}
