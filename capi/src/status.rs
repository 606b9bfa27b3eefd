//! Errors as codes and messages, and the guard that stops panics.

use pitchline::Error;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The outcome of a call. The numbers never change, and more may be added.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Ok = 0,
    NullPointer = 1,
    BadShape = 2,
    OutOfBounds = 3,
    Overlap = 4,
    BadArgument = 5,
    WrongDevice = 6,
    ReadOnly = 7,
    Capturing = 8,
    Unsupported = 9,
    OutOfMemory = 10,
    NoDevice = 11,
    Driver = 12,
    DeviceLost = 13,
    Forked = 14,
    Internal = 15,
}

/// What a status means, for any number.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_status_message(status: c_int) -> *const c_char {
    let messages = [
        c"success",
        c"a pointer is null",
        c"a shape or its strides are wrong",
        c"a view or an index is out of bounds",
        c"the destination overlaps itself or the source",
        c"an argument is wrong",
        c"something belongs to another device or context",
        c"the memory is read-only",
        c"the stream is capturing a graph",
        c"the device cannot do that",
        c"out of memory",
        c"there is no such device, or no driver",
        c"a driver call failed; the device still works",
        c"the device is lost",
        c"the process has forked",
        c"pitchline failed within",
    ];
    messages.get(status as usize).unwrap_or(&c"an unknown status").as_ptr()
}

thread_local!(static LAST: RefCell<CString> = RefCell::default());

/// This thread's last failure in full, with its values and its remedy. It is valid until the next.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub struct Failure(pub Status, pub String);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        use Error::*;
        let status = match error {
            RankTooHigh { .. }
            | Overflow(_)
            | NoSuchAxis { .. }
            | LengthMismatch { .. }
            | ShapeMismatch { .. } => Status::BadShape,
            OutOfBounds { .. } | NoSuchBlock { .. } => Status::OutOfBounds,
            Overlap { .. } | DuplicateBlock { .. } => Status::Overlap,
            WrongDevice { .. } | NotOnGpu { .. } | NotOnHost(_) | NoContext => Status::WrongDevice,
            ReadOnly => Status::ReadOnly,
            Capturing => Status::Capturing,
            Unsupported { .. } | NotCuda(_) => Status::Unsupported,
            OutOfMemory { .. } | HostAllocation { .. } => Status::OutOfMemory,
            NoSuchDevice { .. } | NoSuchAdapter { .. } | Load(_) => Status::NoDevice,
            Driver(_) | Wgpu(_) => Status::Driver,
            DeviceLost(_) => Status::DeviceLost,
            Forked => Status::Forked,
            Thread(_) => Status::Internal,
            _ => Status::BadArgument,
        };
        Self(status, error.to_string())
    }
}

pub fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', " ")).unwrap_or_default()
}

/// Runs the body of a function.
#[inline]
pub fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let panicked =
        |_| Err(Failure(Status::Internal, "pitchline panicked; please report it".into()));
    let Err(Failure(status, message)) =
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked)
    else {
        return Status::Ok;
    };
    // The thread may be ending.
    let _ = LAST.try_with(|last| last.replace(c_string(message)));
    status
}

/// The same for one that reports nothing.
pub fn quietly(body: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(body));
}
