//! Copies and batches, blocking or not.

use crate::argument::{array, give, given};
use crate::buffer::Buffer;
use crate::device::Device;
use crate::status::{Result, Status, guard};
use crate::stream::{Pending, Stream};
use crate::view::{Side, View, in_bytes};
use pitchline::ViewMut;
use std::mem::{MaybeUninit, offset_of};

/// The index of a block of the source, and of one of the destination.
#[repr(C)]
pub struct Pair {
    pub src: usize,
    pub dst: usize,
}

/// # Safety
/// As for `array`.
unsafe fn tuples<'a>(pairs: *const Pair, count: usize) -> Result<&'a [(usize, usize)]> {
    type Tuple = (usize, usize);
    const {
        assert!(
            size_of::<Tuple>() == size_of::<Pair>()
                && offset_of!(Tuple, 1) == offset_of!(Pair, dst)
        )
    };
    // SAFETY: the caller's promise, and the layouts are the same.
    unsafe { array(pairs.cast(), count, "pairs") }
}

/// Runs `copy` on two views. See `Side::pair`.
///
/// # Safety
/// As for `Side::of`.
#[inline(always)]
unsafe fn sides<'a>(
    dst: Option<&'a View>,
    src: Option<&'a View>,
    whole: bool,
    copy: impl FnOnce(&mut ViewMut<'a, u8>, &pitchline::View<'a, u8>) -> Result<()>,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (dst, src) = unsafe { (Side::of(given(dst, "dst")?)?, Side::of(given(src, "src")?)?) };
        Side::pair(&dst, &src, whole, copy)
    })
}

/// Copies between any two views, on any devices, and blocks until that is done.
///
/// The shapes are equal, except that a single axis stands for any shape with as many elements. The spans
/// of the two, each from its lowest byte to its highest, do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_copy(dst: Option<&View>, src: Option<&View>) -> Status {
    // SAFETY: the caller's promise.
    unsafe { sides(dst, src, true, |dst, src| dst.copy_from(src).map_err(in_bytes)) }
}

/// The same on a stream. `pending` may be null, and the copy lands all the same.
///
/// Host memory that is no buffer must be left alone until the copy is done. The views need not be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_copy_async(
    stream: Option<&Stream>,
    dst: Option<&View>,
    src: Option<&View>,
    pending: Option<&mut MaybeUninit<Box<Pending>>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        sides(dst, src, true, |dst, src| {
            Pending::give(given(stream, "stream")?.0.copy(dst, src), pending)
        })
    }
}

/// Copies blocks by index, as one transfer. A block is a step of a view's first axis.
///
/// Blocks have one shape, except that a view with a single axis is cut into blocks like the other's. No
/// block of the destination may be named twice, and the views' spans do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_copy_blocks(
    dst: Option<&View>,
    src: Option<&View>,
    pairs: *const Pair,
    count: usize,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        sides(dst, src, false, |dst, src| {
            dst.copy_blocks(src, tuples(pairs, count)?).map_err(in_bytes)
        })
    }
}

/// The same on a stream, as for `pitchline_copy_async`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_copy_blocks_async(
    stream: Option<&Stream>,
    dst: Option<&View>,
    src: Option<&View>,
    pairs: *const Pair,
    count: usize,
    pending: Option<&mut MaybeUninit<Box<Pending>>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        sides(dst, src, false, |dst, src| {
            let (stream, pairs) = (given(stream, "stream")?, tuples(pairs, count)?);
            Pending::give(stream.0.copy_blocks(dst, src, pairs), pending)
        })
    }
}

/// Reads a view, densely, into a new buffer of pooled pinned memory. It is the fastest way down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_read(
    src: Option<&View>,
    buffer: Option<&mut MaybeUninit<Box<Buffer>>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let src = unsafe { Side::of(given(src, "src")?) }?.source()?;
        give(buffer, || Ok(Buffer::new(src.read()?)))
    })
}

/// Copies a view, densely, into a new buffer of device memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_upload(
    device: Option<&Device>,
    src: Option<&View>,
    buffer: Option<&mut MaybeUninit<Box<Buffer>>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let src = unsafe { Side::of(given(src, "src")?) }?.source()?;
        give(buffer, || Ok(Buffer::new(src.to_buffer(&given(device, "device")?.inner)?)))
    })
}

/// Reads many views of a device as one transfer. `buffers` has room for `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_read_many(
    device: Option<&Device>,
    views: *const View,
    count: usize,
    buffers: *mut MaybeUninit<Box<Buffer>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { many(device, views, count, buffers, pitchline::Device::read_many) }
}

/// Uploads many views as one transfer. `buffers` has room for `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pitchline_upload_many(
    device: Option<&Device>,
    views: *const View,
    count: usize,
    buffers: *mut MaybeUninit<Box<Buffer>>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { many(device, views, count, buffers, pitchline::Device::upload_many) }
}

/// # Safety
/// Both arrays are null or have `count` elements, and each view is as `Side::of` asks.
unsafe fn many<R: Into<pitchline::Buffer<u8>>>(
    device: Option<&Device>,
    views: *const View,
    count: usize,
    buffers: *mut MaybeUninit<Box<Buffer>>,
    copy: impl FnOnce(&pitchline::Device, &[pitchline::View<'_, u8>]) -> pitchline::Result<Vec<R>>,
) -> Status {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        array(buffers, count, "buffers")?;
        let views: Result<Vec<_>> =
            array(views, count, "views")?.iter().map(|view| Side::of(view)?.source()).collect();
        for (i, result) in copy(&given(device, "device")?.inner, &views?)?.into_iter().enumerate() {
            (*buffers.add(i)).write(Buffer::new(result));
        }
        Ok(())
    })
}
