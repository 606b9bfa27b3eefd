//! One call of the copy engine.

use super::context::Bound;
use crate::Memory;
use crate::backend::Place;
use crate::layout::Walk;
use crate::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUmemorytype, CUstream, CallError};

/// # Safety
/// `driver` is bound to the context of `stream`. The rest is as `Backend::submit` asks.
pub(super) unsafe fn copy(
    driver: &Bound<'_>,
    stream: CUstream,
    src: Place,
    dst: Place,
    walk: &Walk,
) -> Result<(), CallError> {
    let (from, to) = (src.address(walk.src), dst.address(walk.dst));
    let (from_host, to_host) = (src.pointer(walk.src).cast(), dst.pointer(walk.dst).cast());
    let kind = |place: Place| match place.memory {
        Memory::Device => CUmemorytype::CU_MEMORYTYPE_DEVICE,
        Memory::Pinned | Memory::Pageable => CUmemorytype::CU_MEMORYTYPE_HOST,
    };
    // Of each pair of addresses, the driver reads the one that the memory type selects.
    macro_rules! rows {
        ($copy:ident, $rows:expr $(, $field:ident: $value:expr)*) => {
            $copy {
                srcMemoryType: kind(src),
                srcHost: from_host,
                srcDevice: from,
                srcPitch: $rows.src as usize,
                dstMemoryType: kind(dst),
                dstHost: to_host,
                dstDevice: to,
                dstPitch: $rows.dst as usize,
                WidthInBytes: walk.run,
                Height: $rows.len,
                $($field: $value,)*
                ..Default::default()
            }
        };
    }
    // SAFETY: the caller's promise. `plan::Dma` keeps pitches and heights within the limits.
    unsafe {
        match (&walk.axes[..], src.memory, dst.memory) {
            ([], Memory::Device, Memory::Device) => {
                driver.cuMemcpyDtoDAsync_v2(to, from, walk.run, stream)
            }
            ([], Memory::Device, _) => driver.cuMemcpyDtoHAsync_v2(to_host, from, walk.run, stream),
            ([], ..) => driver.cuMemcpyHtoDAsync_v2(to, from_host, walk.run, stream),
            ([rows], ..) => driver.cuMemcpy2DAsync_v2(&rows!(CUDA_MEMCPY2D, rows), stream),
            ([rows, planes, ..], ..) => {
                let copy = rows!(
                    CUDA_MEMCPY3D, rows,
                    srcHeight: (planes.src / rows.src) as usize,
                    dstHeight: (planes.dst / rows.dst) as usize,
                    Depth: planes.len
                );
                driver.cuMemcpy3DAsync_v2(&copy, stream)
            }
        }
    }
}
