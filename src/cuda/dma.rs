//! Calls of the copy engine.

use super::context::{Bound, present};
use super::foreign::is_default;
use crate::Memory;
use crate::backend::{Place, Span};
use crate::layout::Walk;
use crate::sys::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUmemcpyAttributes, CUmemcpySrcAccessOrder, CUmemorytype,
    CUstream, CallError,
};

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
        _ => CUmemorytype::CU_MEMORYTYPE_HOST,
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

/// The driver's batch call in its newer form, else in its older, else a loop, which the
/// default streams need too.
///
/// # Safety
/// As for [`copy`]. If `unified`, the GPU knows host memory by the host's own addresses.
pub(super) unsafe fn spans(
    driver: &Bound<'_>,
    stream: CUstream,
    spans: &[Span],
    unified: bool,
) -> Result<(), CallError> {
    let (mut from, (mut to, mut sizes)): (Vec<_>, (Vec<_>, Vec<_>)) =
        spans.iter().map(|span| (span.src.address(0), (span.dst.address(0), span.len))).unzip();
    let (from, to, sizes, n) =
        (from.as_mut_ptr(), to.as_mut_ptr(), sizes.as_mut_ptr(), spans.len());
    let all = &mut CUmemcpyAttributes {
        srcAccessOrder: CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
        ..Default::default()
    };
    // SAFETY: the caller's promise. Each array has `n` entries, and one attribute covers them all.
    unsafe {
        let batched = (unified && n > 1 && !is_default(stream)).then(|| {
            present(driver.cuMemcpyBatchAsync_v2(to, from, sizes, n, all, &mut 0, 1, stream))
                .or_else(|| {
                    present(
                        driver
                            .cuMemcpyBatchAsync(to, from, sizes, n, all, &mut 0, 1, &mut 0, stream),
                    )
                })
        });
        batched.flatten().unwrap_or_else(|| {
            let each =
                |span: &Span| copy(driver, stream, span.src, span.dst, &Walk::dense(span.len));
            spans.iter().try_for_each(each)
        })
    }
}
