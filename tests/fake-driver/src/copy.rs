//! The copy engine. Even pageable memory is touched only when the stream runs.

use crate::abi::*;
use crate::state::{State, Status};
use std::ffi::c_void;

/// One side of a 3D copy.
struct Side {
    kind: CUmemorytype,
    host: *const c_void,
    device: CUdeviceptr,
    pitch: usize,
    height: usize,
}

/// The two sides of a 2D or 3D copy, with these heights.
macro_rules! sides {
    ($copy:ident, $src_height:expr, $dst_height:expr) => {
        [
            Side {
                kind: $copy.srcMemoryType,
                host: $copy.srcHost,
                device: $copy.srcDevice,
                pitch: $copy.srcPitch,
                height: $src_height,
            },
            Side {
                kind: $copy.dstMemoryType,
                host: $copy.dstHost,
                device: $copy.dstDevice,
                pitch: $copy.dstPitch,
                height: $dst_height,
            },
        ]
    };
}

impl State {
    fn copy_dense(&mut self, src: usize, dst: usize, len: usize, stream: CUstream) -> Status {
        self.require(len > 0 && src.abs_diff(dst) >= len, "an empty or overlapping copy")?;
        let error = u8::from(len >= self.config.corrupt);
        // SAFETY: both ranges were checked, or are host memory that the caller vouches for.
        self.enqueue(stream, move |_| unsafe {
            (dst as *mut u8).copy_from(src as *const u8, len);
            let last = (dst as *mut u8).add(len - 1);
            *last = (*last).wrapping_add(error);
        })
    }

    /// The batch call in its older form, 0, or its newer. An older driver lacks the symbol.
    ///
    /// # Safety
    /// As for the real function.
    unsafe fn copy_batch(
        &mut self,
        form: usize,
        (dsts, srcs, sizes, count): (*mut CUdeviceptr, *mut CUdeviceptr, *mut usize, usize),
        (attributes, firsts, kinds): (*mut CUmemcpyAttributes, *mut usize, usize),
        stream: CUstream,
    ) -> Status {
        if self.config.version < [12080, 13000][form] {
            return Err(CUresult::CUDA_ERROR_NOT_FOUND);
        }
        let in_order = CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
        // SAFETY: the caller's promise.
        let played =
            kinds == 1 && unsafe { *firsts == 0 && (*attributes).srcAccessOrder == in_order };
        self.require(played && count > 0, "one attribute, of stream order, covers all copies")?;
        self.ledger.batches[form] += 1;
        (0..count).rev().try_for_each(|i| {
            // SAFETY: the caller's promise.
            let (ends, len) = unsafe { ([*srcs.add(i), *dsts.add(i)], *sizes.add(i)) };
            let [src, dst] = ends.map(|address| {
                let context = self.current()?;
                let found = self.allocation_at(address).filter(|it| self.reach(context, it));
                let real = found.and_then(|it| it.resolve(address, len));
                self.expect(real, "neither device nor pinned memory")
            });
            self.copy_dense(src?, dst?, len, stream)
        })
    }

    fn copy_box(
        &mut self,
        sides: [Side; 2],
        [width, rows, planes]: [usize; 3],
        stream: CUstream,
    ) -> Status {
        self.require(width * rows * planes > 0, "an empty copy")?;
        let on_device = |side: &Side| side.kind == CUmemorytype::CU_MEMORYTYPE_DEVICE;
        self.require(!sides.iter().all(on_device), "within a device, any pitch may be refused")?;
        let [src, dst] = sides.map(|side| {
            self.require((width..=self.config.max_pitch).contains(&side.pitch), "bad pitch")?;
            self.require(side.height >= rows, "planes overlap")?;
            let len = ((planes - 1) * side.height + rows - 1) * side.pitch + width;
            let start = if on_device(&side) {
                self.device_range(side.device, len)
            } else {
                self.host_range(side.host, len)
            }?;
            let Side { pitch, height, .. } = side;
            Ok(move |row: usize| (start + (row / rows * height + row % rows) * pitch) as *mut u8)
        });
        let (src, dst) = (src?, dst?);
        self.enqueue(stream, move |_| {
            // SAFETY: as in `copy_dense`.
            (0..rows * planes).for_each(|row| unsafe { dst(row).copy_from(src(row), width) })
        })
    }
}

export! {
    fn cuMemcpyHtoDAsync_v2(state, dst: CUdeviceptr, src: *const c_void, bytes: usize, stream: CUstream) {
        let (src, dst) = (state.host_range(src, bytes)?, state.device_range(dst, bytes)?);
        state.copy_dense(src, dst, bytes, stream)
    }

    fn cuMemcpyDtoHAsync_v2(state, dst: *mut c_void, src: CUdeviceptr, bytes: usize, stream: CUstream) {
        let (src, dst) = (state.device_range(src, bytes)?, state.host_range(dst, bytes)?);
        state.copy_dense(src, dst, bytes, stream)
    }

    fn cuMemcpyDtoDAsync_v2(state, dst: CUdeviceptr, src: CUdeviceptr, bytes: usize, stream: CUstream) {
        let (src, dst) = (state.device_range(src, bytes)?, state.device_range(dst, bytes)?);
        state.copy_dense(src, dst, bytes, stream)
    }

    fn cuMemcpy2DAsync_v2(state, copy: *const CUDA_MEMCPY2D, stream: CUstream) {
        let c = *copy;
        state.require(c.srcXInBytes | c.srcY | c.dstXInBytes | c.dstY == 0, "origins are not played")?;
        state.copy_box(sides!(c, c.Height, c.Height), [c.WidthInBytes, c.Height, 1], stream)
    }

    fn cuMemcpy3DAsync_v2(state, copy: *const CUDA_MEMCPY3D, stream: CUstream) {
        let c = *copy;
        let origins = [c.srcXInBytes, c.srcY, c.srcZ, c.srcLOD, c.dstXInBytes, c.dstY, c.dstZ, c.dstLOD];
        state.require(origins == [0; 8], "origins are not played")?;
        state.copy_box(sides!(c, c.srcHeight, c.dstHeight), [c.WidthInBytes, c.Height, c.Depth], stream)
    }

    fn cuMemcpyBatchAsync(state, dsts: *mut CUdeviceptr, srcs: *mut CUdeviceptr, sizes: *mut usize, count: usize,
        attributes: *mut CUmemcpyAttributes, firsts: *mut usize, kinds: usize, failed: *mut usize, stream: CUstream) {
        *failed = usize::MAX;
        state.copy_batch(0, (dsts, srcs, sizes, count), (attributes, firsts, kinds), stream)
    }

    fn cuMemcpyBatchAsync_v2(state, dsts: *mut CUdeviceptr, srcs: *mut CUdeviceptr, sizes: *mut usize, count: usize,
        attributes: *mut CUmemcpyAttributes, firsts: *mut usize, kinds: usize, stream: CUstream) {
        state.copy_batch(1, (dsts, srcs, sizes, count), (attributes, firsts, kinds), stream)
    }

    fn cuMemsetD8Async(state, dst: CUdeviceptr, value: u8, bytes: usize, stream: CUstream) {
        let dst = state.device_range(dst, bytes)?;
        state.enqueue(stream, move |_| (dst as *mut u8).write_bytes(value, bytes))
    }
}
