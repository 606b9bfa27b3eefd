//! The bytes that a copy must give.

use pitchline::{Layout, Pod};
use rayon::prelude::*;

pub trait Element: Pod + Eq + Send + Sync {}
impl<T: Pod + Eq + Send + Sync> Element for T {}

/// The view's elements, by the definition of a layout.
pub fn gather<T: Element>(data: &[T], layout: &Layout) -> Vec<T> {
    let mut out = vec![T::zeroed(); layout.len()];
    let (shape, strides) = (layout.shape(), layout.strides());
    let rows = shape[0].div_ceil(64);
    let parts = out.par_chunks_mut(layout.len() / shape[0] * rows).enumerate();
    parts.for_each(|(part, out)| {
        let shape = [&[rows.min(shape[0] - part * rows)], &shape[1..]].concat();
        let at = layout.offset() as isize + (part * rows) as isize * strides[0];
        gather_into(data, at, &shape, strides, out);
    });
    out
}

/// The same on one thread, from the element `at`.
pub fn gather_into<T: Copy>(
    data: &[T],
    at: isize,
    shape: &[usize],
    strides: &[isize],
    out: &mut [T],
) {
    let starts = (0..).map(|i| at + i * strides[0]);
    match strides {
        [1] => out.copy_from_slice(&data[at as usize..][..out.len()]),
        [_] => out.iter_mut().zip(starts).for_each(|(out, at)| *out = data[at as usize]),
        _ => {
            let parts = out.chunks_mut(out.len() / shape[0]).zip(starts);
            parts.for_each(|(out, at)| gather_into(data, at, &shape[1..], &strides[1..], out));
        }
    }
}

/// Whether `read` turns zeros into `expected`.
pub fn gives(expected: &[u8], read: impl FnOnce(&mut [u8])) -> bool {
    let mut out = vec![0u64; expected.len().div_ceil(8)];
    let out = &mut bytemuck::cast_slice_mut(&mut out)[..expected.len()];
    read(out);
    out == expected
}
