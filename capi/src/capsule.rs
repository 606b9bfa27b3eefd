//! The destructor of a Python capsule, which must be native: it may run with an exception pending.

use crate::status::quietly;
use pitchline::dlpack::dlpark::{legacy, versioned};
use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

type Functions = (
    unsafe extern "C" fn(*mut c_void, *const c_char) -> c_int,
    unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void,
);

static PYTHON: OnceLock<Functions> = OnceLock::new();

/// Gives `pitchline_capsule_destroy` the addresses of `PyCapsule_IsValid` and `PyCapsule_GetPointer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_capsule_setup(
    is_valid: Option<unsafe extern "C" fn(capsule: *mut c_void, name: *const c_char) -> c_int>,
    get_pointer: Option<
        unsafe extern "C" fn(capsule: *mut c_void, name: *const c_char) -> *mut c_void,
    >,
) {
    is_valid.zip(get_pointer).map(|functions| PYTHON.set(functions));
}

/// The destructor for a Python capsule of an exported tensor. It deletes one that no consumer has taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_capsule_destroy(capsule: *mut c_void) {
    let Some((is_valid, get_pointer)) = PYTHON.get() else { return };
    // SAFETY: Python calls this once, and a capsule that keeps its name still owns such a tensor.
    quietly(|| unsafe {
        let untaken = |name| (is_valid(capsule, name) != 0).then(|| get_pointer(capsule, name));
        drop(
            untaken(c"dltensor_versioned".as_ptr())
                .map(|it| versioned::Dlpack::from_raw(it.cast())),
        );
        drop(untaken(c"dltensor".as_ptr()).map(|it| legacy::Dlpack::from_raw(it.cast())));
    });
}
