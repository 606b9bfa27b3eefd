//! A small walk that runs as a large one does.

use super::tuning::{SAMPLE_GAP, SAMPLE_SPREAD};
use crate::layout::{Axis, Walk};

/// A walk of at most `most` bytes, which is above 0, with the same order, inner axes and short gaps.
/// Each side starts within 16 bytes of 0, aligned as before. The sample of a sample lies within it.
pub(crate) fn sample(walk: &Walk, most: usize) -> Walk {
    let bytes = Axis::bytes(walk.run);
    let axes: Vec<_> = [bytes].into_iter().chain(walk.axes.iter().copied()).collect();
    let mut lens: Vec<_> = axes.iter().map(|axis| axis.len).collect();
    loop {
        let [src, dst] = [true, false].map(|source| steps(&axes, &lens, source));
        let outer = (1..axes.len()).map(|i| Axis { len: lens[i], src: src[i], dst: dst[i] });
        let mut sample = Walk { axes: outer.collect(), ..Walk::dense(lens[0]) }.reduce();
        let [from, to] = [true, false].map(|source| sample.reach(source));
        sample.src += walk.reach(true).start % 16 - from.start;
        sample.dst += walk.reach(false).start % 16 - to.start;
        if sample.bytes() <= most && from.len().max(to.len()) <= most * SAMPLE_SPREAD {
            return sample;
        }
        // The axis that goes furthest gives way. A short one, such as channels, shapes the copy.
        let reach = |&i: &usize| (lens[i] - 1) * src[i].unsigned_abs().max(dst[i].unsigned_abs());
        let long = (0..axes.len()).filter(|&i| lens[i] > 4).max_by_key(reach);
        let shortened = long.or_else(|| (0..axes.len()).max_by_key(reach)).unwrap_or(0);
        lens[shortened] = lens[shortened].div_ceil(2);
    }
}

/// One side's steps once the axes have these lengths: each keeps its gap to those inside it.
fn steps(axes: &[Axis], lens: &[usize], source: bool) -> Vec<isize> {
    let mut order: Vec<_> = (0..axes.len()).collect();
    order.sort_by_key(|&i| axes[i].step(source).unsigned_abs());
    let (mut steps, mut old_extent, mut extent) = (vec![0; axes.len()], 1, 1);
    for i in order {
        let old = axes[i].step(source).unsigned_abs();
        let step = match old.checked_sub(old_extent) {
            Some(gap) if gap > SAMPLE_GAP => extent + SAMPLE_GAP + gap % SAMPLE_GAP,
            Some(gap) => extent + gap,
            // It overlaps the others, or lies between them. Only a source may go on doing so.
            None if source => old.min(extent),
            None => extent,
        };
        (old_extent, extent) =
            (old_extent + old * (axes[i].len - 1), extent + step * (lens[i] - 1));
        steps[i] = step as isize * axes[i].step(source).signum();
    }
    steps
}
