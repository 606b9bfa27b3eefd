//! C's arguments as Rust values.

use crate::status::{Failure, Result, Status};
use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

/// What keeps something alive that is lent to us. All zeros stand for no owner.
///
/// `release(context)` is called once: after our last use, or in the call that fails to take it. That may
/// be on one of our threads, and is never in a driver callback.
#[repr(C)]
pub struct Owner {
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    pub context: *mut c_void,
}

// SAFETY: its contract lets any thread release it.
unsafe impl Send for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: its contract.
        self.release.into_iter().for_each(|release| unsafe { release(self.context) });
    }
}

#[inline]
pub fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure(Status::NullPointer, format!("{name} is null")))
}

/// Makes a result only if there is a place for it.
#[inline]
pub fn give<T>(out: Option<&mut MaybeUninit<T>>, make: impl FnOnce() -> Result<T>) -> Result<()> {
    given(out, "the place for the result")?.write(make()?);
    Ok(())
}

/// # Safety
/// `start` is null, or has `len` elements for `'a`.
#[inline]
pub unsafe fn array<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    } else if len > isize::MAX as usize / size_of::<T>() {
        return Err(Failure(Status::BadArgument, format!("{name} cannot have {len} elements")));
    }
    given((!start.is_null()).then_some(()), name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// # Safety
/// `start` is null, or a string for `'a`.
pub unsafe fn text<'a>(start: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy())
}
