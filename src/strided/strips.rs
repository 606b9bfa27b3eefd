//! Reorders a walk whose outer axes come back to source that has left the cache.
//!
//! An inner axis is cut into strips that fit the cache, and those outer axes go inside the strips.

use super::pages::PAGE;
use super::tuning::{NEAR_STEP, PAGE_COST, STRIP};
use super::{CACHE_LINE, reach};
use crate::layout::{Axes, Axis, Walk};

/// About how many bytes of cache the source of these axes takes up, or as much of the TLB.
fn footprint(run: usize, axes: &[Axis]) -> usize {
    let mut axes = Axes::from(axes);
    axes.sort_unstable_by_key(reach);
    let (mut piece, mut pieces, mut pages) = (run, 1usize, 1usize);
    for axis in &axes {
        match reach(axis) <= piece + CACHE_LINE {
            true => piece += reach(axis) * (axis.len - 1),
            false => pieces *= axis.len,
        }
        pages *= if reach(axis) >= PAGE { axis.len } else { 1 };
    }
    pieces.saturating_mul(piece.max(CACHE_LINE)).max(pages.saturating_mul(PAGE_COST))
}

/// The whole strips and the last one, if the walk gains by them. The first `kept` axes stay whole,
/// and they and the next keep their places. Neither result is a reduced walk.
pub(super) fn cut(walk: &Walk, kept: usize) -> Option<[Walk; 2]> {
    let (axes, (strip, least)) = (&walk.axes[..], STRIP);
    // No footprint is much larger than this.
    if walk.rows().saturating_mul(walk.run + PAGE_COST) < least {
        return None;
    }
    let inside = |end: usize| footprint(walk.run, &axes[..end]);
    let at = (kept..axes.len()).find(|&i| inside(i + 1) > strip)?;
    let far = axes[..=at].iter().map(reach).max()?.min(NEAR_STEP);
    let last_near = (at + 1..axes.len()).rfind(|&i| reach(&axes[i]) < far)?;
    let axis = axes[at];
    let len = (strip / inside(at + 1).div_ceil(axis.len)).max(1);
    if inside(last_near) < least || len >= axis.len {
        return None;
    }
    let count = (axis.len - 1) / len;
    let [src, dst] = [axis.src, axis.dst].map(|step| step * len as isize);
    let mut rest = walk.clone();
    rest.axes[at + 1..].sort_by_key(|axis| reach(axis).min(far));
    let mut strips = rest.clone();
    let near = rest.axes[at + 1..].partition_point(|axis| reach(axis) < far);
    strips.axes[at].len = len;
    strips.axes.insert(at + 1 + near, Axis { len: count, src, dst });
    rest.axes[at].len -= count * len;
    (rest.src, rest.dst) = (rest.src + src * count as isize, rest.dst + dst * count as isize);
    Some([strips, rest])
}
