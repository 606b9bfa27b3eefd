//! The link itself, and the driver's own calls, with nothing around them.

use crate::Result;
use pitchline::sys::{
    self, CUDA_MEMCPY2D, CUdeviceptr, CUmemcpyAttributes, CUmemcpySrcAccessOrder, CUmemorytype,
    CUstream, Driver, StreamFlags,
};
use std::ffi::c_void;
use std::ptr::null_mut;

/// Covers the rows of any view.
const DEVICE_BYTES: usize = 1 << 30;

/// A stream with device and pinned memory. A context must be current.
pub struct Raw {
    driver: &'static Driver,
    stream: CUstream,
    device: CUdeviceptr,
    pinned: *mut c_void,
    pinned_bytes: usize,
}

impl Raw {
    pub fn new(pinned_bytes: usize) -> Result<Self> {
        let driver = sys::driver().map_err(Clone::clone)?;
        let (mut stream, mut device, mut pinned) = (null_mut(), 0, null_mut());
        // SAFETY: the pointers are to locals, and the new memory is ours.
        unsafe {
            driver.cuStreamCreate(&mut stream, StreamFlags::NON_BLOCKING.bits())?;
            driver.cuMemAlloc_v2(&mut device, DEVICE_BYTES)?;
            driver.cuMemHostAlloc(&mut pinned, pinned_bytes, 0)?;
            pinned
                .copy_from(crate::views::random::<u8>(pinned_bytes).as_ptr().cast(), pinned_bytes);
        }
        let raw = Self { driver, stream, device, pinned, pinned_bytes };
        raw.up(None, pinned_bytes);
        Ok(raw)
    }

    /// Uploads from `pageable`, or else from pinned memory.
    pub fn up(&self, pageable: Option<&mut [u8]>, bytes: usize) {
        let host = self.host(pageable, bytes);
        // SAFETY: `host` checked the size, and the wait ends the borrow.
        self.wait(unsafe {
            self.driver.cuMemcpyHtoDAsync_v2(self.device, host, bytes, self.stream)
        });
    }

    pub fn down(&self, pageable: Option<&mut [u8]>, bytes: usize) {
        let host = self.host(pageable, bytes);
        // SAFETY: as in `up`.
        self.wait(unsafe {
            self.driver.cuMemcpyDtoHAsync_v2(host, self.device, bytes, self.stream)
        });
    }

    /// Reads pitched rows into pinned memory.
    pub fn rows_down(&self, width: usize, pitch: usize, rows: usize) {
        let copy = CUDA_MEMCPY2D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcDevice: self.device,
            srcPitch: pitch,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
            dstHost: self.host(None, width * rows),
            dstPitch: width,
            WidthInBytes: width,
            Height: rows,
            ..Default::default()
        };
        assert!(pitch * rows <= DEVICE_BYTES);
        // SAFETY: both sizes were checked.
        self.wait(unsafe { self.driver.cuMemcpy2DAsync_v2(&copy, self.stream) });
    }

    /// Uploads `source` while `other` reads into `sink`.
    pub fn both_ways(&self, source: &[u8], other: &Self, sink: &mut [u8]) {
        let (host, bytes) = (source.as_ptr().cast(), source.len());
        assert!(bytes <= DEVICE_BYTES);
        // SAFETY: the size was checked, and the wait ends the borrow.
        let started =
            unsafe { self.driver.cuMemcpyHtoDAsync_v2(self.device, host, bytes, self.stream) };
        other.down(Some(sink), bytes);
        self.wait(started);
    }

    /// The driver's batch call between these blocks on the device and a row of them on the host.
    pub fn batch(&self, blocks: &[usize], size: usize, upload: bool) -> impl FnMut() + '_ {
        let (host, count) = (self.host(None, blocks.len() * size) as u64, blocks.len());
        let mut from: Vec<_> =
            blocks.iter().map(|at| self.device + (at * size % DEVICE_BYTES) as u64).collect();
        let mut to: Vec<_> = (0..count).map(|at| host + (at * size) as u64).collect();
        if upload {
            std::mem::swap(&mut from, &mut to);
        }
        let mut sizes = vec![size; count];
        let order = CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
        let mut all = CUmemcpyAttributes { srcAccessOrder: order, ..Default::default() };
        move || {
            let (to, from, sizes) = (to.as_mut_ptr(), from.as_mut_ptr(), sizes.as_mut_ptr());
            // SAFETY: each block is within its memory, since `size` is a power of two.
            self.wait(unsafe {
                self.driver.cuMemcpyBatchAsync_v2(
                    to,
                    from,
                    sizes,
                    count,
                    &mut all,
                    &mut 0,
                    1,
                    self.stream,
                )
            });
        }
    }

    fn host(&self, pageable: Option<&mut [u8]>, bytes: usize) -> *mut c_void {
        let (start, len) = pageable.map_or((self.pinned, self.pinned_bytes), |slice| {
            (slice.as_mut_ptr().cast(), slice.len())
        });
        assert!(bytes <= len.min(DEVICE_BYTES));
        start
    }

    fn wait(&self, submitted: std::result::Result<(), sys::CallError>) {
        // SAFETY: the stream is ours.
        submitted.and_then(|()| unsafe { self.driver.cuStreamSynchronize(self.stream) }).unwrap();
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // SAFETY: all three are ours, and every copy was waited for.
        unsafe {
            self.driver.cuMemFreeHost(self.pinned).unwrap();
            self.driver.cuMemFree_v2(self.device).unwrap();
            self.driver.cuStreamDestroy_v2(self.stream).unwrap();
        }
    }
}
