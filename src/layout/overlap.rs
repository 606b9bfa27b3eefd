//! Whether a layout reaches one position twice.

use super::{Layout, PerAxis};
use crate::{Error, Result};

/// The search is NP-hard in general, so it gives up, and refuses, after this many steps.
/// Axes that nest, as those of every sliced or permuted tensor do, take one step each.
const SEARCH_STEPS: u32 = 1 << 20;

impl Layout {
    /// Checks that no two indices share a position.
    #[inline]
    pub(crate) fn check_distinct(&self) -> Result<()> {
        // The usual layout: each axis steps over all that those after it span.
        let mut span = 0;
        let nests = |(&len, stride): (&usize, &isize)| {
            let clears = len == 1 || stride.unsigned_abs() > span;
            span += stride.unsigned_abs() * (len - 1);
            clears
        };
        let plain = self.is_empty() || self.shape.iter().zip(&self.strides).rev().all(nests);
        if plain { Ok(()) } else { self.search() }
    }

    fn search(&self) -> Result<()> {
        let axes = self.shape.iter().zip(&self.strides);
        let mut axes: PerAxis<_> = axes
            .filter(|&(&len, _)| len > 1)
            .map(|(&len, &stride)| ((stride as i128).abs(), len as i128 - 1))
            .collect();
        axes.sort_unstable();
        let span = axes.iter().map(|(stride, last)| stride * last).sum();
        let repeats = axes.first().is_some_and(|&(stride, _)| stride == 0);
        if repeats || collides(&axes, span, 0, &mut { SEARCH_STEPS }) {
            let (shape, strides) = (self.shape.to_vec(), self.strides.to_vec());
            return Err(Error::Overlap { shape, strides });
        }
        Ok(())
    }
}

/// Whether moving along `axes` can cancel `gap`, the distance that the outer axes have opened.
/// An axis is its stride and last index; together they cover `span`.
fn collides(axes: &[(i128, i128)], span: i128, gap: i128, steps: &mut u32) -> bool {
    let Some((&(stride, last), inner)) = axes.split_last() else {
        return false;
    };
    let span = span - stride * last;
    if gap == 0 && stride > span {
        return collides(inner, span, 0, steps);
    }
    // Only moves that leave a gap within the inner axes' span can succeed.
    let lowest = (-(span + gap).div_euclid(stride)).max(-last);
    let highest = (span - gap).div_euclid(stride).min(last);
    (lowest..=highest).any(|moved| {
        let left = gap + moved * stride;
        *steps = steps.saturating_sub(1);
        *steps == 0 || (left == 0 && moved != 0) || collides(inner, span, left, steps)
    })
}
