//! Streams, and their work in flight.

use crate::argument::{Owner, give, given};
use crate::buffer::Buffer;
use crate::device::Device;
use crate::status::{Result, Status, guard, quietly};
use crate::view::in_bytes;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::Duration;

/// A line of work on a device, which runs in order while its caller goes on.
pub struct Stream(pub pitchline::Stream);

/// Work on a stream.
pub struct Pending(pitchline::Pending<()>);

impl Pending {
    #[inline]
    pub fn give(
        started: pitchline::Result<pitchline::Pending<()>>,
        out: Option<&mut MaybeUninit<Box<Self>>>,
    ) -> Result<()> {
        let pending = Self(started.map_err(in_bytes)?);
        if let Some(out) = out {
            out.write(Box::new(pending));
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn pitchline_stream_new(
    device: Option<&Device>,
    stream: Option<&mut MaybeUninit<Box<Stream>>>,
) -> Status {
    guard(|| give(stream, || Ok(Box::new(Stream(given(device, "device")?.inner.stream()?)))))
}

/// Makes a stream of a `CUstream` or a `cudaStream_t`, which may be a default one, and so null.
///
/// It lives until `owner` is released. Work that needs the host's help blocks, to keep the stream's order.
/// While it captures a graph, every call on it fails; no capture may begin during one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_stream_adopt(
    device: Option<&Device>,
    raw: *mut c_void,
    owner: Owner,
    stream: Option<&mut MaybeUninit<Box<Stream>>>,
) -> Status {
    // SAFETY: the caller's promise.
    let adopt = |device: &Device| unsafe { device.inner.stream_builder().adopt(raw.cast(), owner) };
    guard(|| give(stream, || Ok(Box::new(Stream(adopt(given(device, "device")?)?)))))
}

/// Orders a buffer with a stream, both ways, with no wait for the GPU. It counts as a write.
///
/// Our later uses of the buffer follow all that is on the stream now, and all that is put there from now
/// on follows our earlier uses. So call it before and after your own work on the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_stream_join(
    stream: Option<&Stream>,
    buffer: Option<&Buffer>,
) -> Status {
    guard(|| {
        let (stream, bytes) = (&given(stream, "stream")?.0, &given(buffer, "buffer")?.bytes);
        // SAFETY: no other call uses a buffer that is written.
        Ok(unsafe { stream.join_shared(bytes) }?)
    })
}

/// Blocks until all work so far is done. Fails if any has failed since the last call.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_stream_synchronize(stream: Option<&Stream>) -> Status {
    guard(|| Ok(given(stream, "stream")?.0.synchronize()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn pitchline_stream_free(stream: Option<Box<Stream>>) {
    quietly(|| drop(stream));
}

/// Says whether the work is done, after blocking for at most `microseconds`.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_pending_poll(
    pending: Option<&Pending>,
    microseconds: u64,
    done: Option<&mut MaybeUninit<bool>>,
) -> Status {
    guard(|| {
        give(done, || {
            Ok(given(pending, "pending")?.0.wait_timeout(Duration::from_micros(microseconds)))
        })
    })
}

/// Blocks until the work is done, returns its outcome, and frees `pending`.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_pending_wait(pending: Option<Box<Pending>>) -> Status {
    guard(|| Ok(given(pending, "pending")?.0.wait()?))
}

/// The work lands all the same.
#[unsafe(no_mangle)]
pub extern "C" fn pitchline_pending_free(pending: Option<Box<Pending>>) {
    quietly(|| drop(pending));
}
