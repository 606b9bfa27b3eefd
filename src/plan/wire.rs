//! The dense order in which a staged copy crosses the link, and its chunks.

use crate::layout::{Axes, Axis, Walk};

/// A chunk that ends inside an axis takes a multiple of this many steps, where it can. The next
/// one then starts aligned, and on a whole tile.
pub(super) const CHUNK_STEPS: usize = 64;

/// A walk whose axes are in the order of its dense form.
#[derive(Clone, Debug)]
pub(crate) struct Wire {
    walk: Walk,
    /// Axes that read the same bytes again. They add nothing to the dense form.
    repeats: Axes,
}

impl Wire {
    /// The order in which the destination lies in memory.
    pub fn in_dst_order(walk: &Walk) -> Self {
        Self { walk: walk.clone(), repeats: Axes::new() }
    }

    /// The order in which the source lies in memory.
    pub fn in_src_order(walk: &Walk) -> Self {
        let mut walk = walk.clone();
        let repeats;
        (repeats, walk.axes) = walk.axes.into_iter().partition(|axis| axis.src == 0);
        for axis in walk.axes.iter_mut().filter(|axis| axis.src < 0) {
            axis.reverse(&mut walk.src, &mut walk.dst);
        }
        walk.axes.sort_unstable_by_key(|axis| axis.src);
        Self { walk, repeats }
    }

    /// The size of the dense form.
    pub fn bytes(&self) -> usize {
        self.walk.bytes()
    }

    pub fn has_repeats(&self) -> bool {
        !self.repeats.is_empty()
    }

    /// From the source to the destination, without the repeats.
    pub fn into_walk(self) -> Walk {
        self.walk.reduce()
    }

    /// From the source to the dense form.
    pub fn pack(&self) -> Walk {
        let axes = self.dense_steps().map(|(axis, dst)| Axis { dst, ..axis });
        Walk { axes: axes.collect(), dst: 0, ..self.walk }.reduce()
    }

    /// From the dense form to the destination.
    pub fn unpack(&self) -> Walk {
        let axes = self.dense_steps().map(|(axis, src)| Axis { src, ..axis });
        let axes = axes.chain(self.repeats.iter().copied());
        Walk { axes: axes.collect(), src: 0, ..self.walk }.reduce()
    }

    fn dense_steps(&self) -> impl Iterator<Item = (Axis, isize)> {
        self.walk.axes.iter().scan(self.walk.run, |step, &axis| {
            let inner = std::mem::replace(step, *step * axis.len);
            Some((axis, inner as isize))
        })
    }

    /// Cuts the dense form into consecutive boxes. `most` gives the largest size of the one that
    /// starts at a given byte.
    pub fn chunks(&self, most: impl Fn(usize) -> usize) -> impl Iterator<Item = Self> {
        let (mut at, end) = (0, self.bytes());
        std::iter::from_fn(move || {
            let chunk = (at < end).then(|| self.chunk(at, most(at)))?;
            at += chunk.bytes();
            Some(chunk)
        })
    }

    fn chunk(&self, mut at: usize, mut most: usize) -> Self {
        let mut walk = Walk { axes: Axes::new(), ..self.walk };
        let bytes = Axis::bytes(walk.run);
        for &axis in [bytes].iter().chain(&self.walk.axes) {
            let index = at % axis.len;
            at /= axis.len;
            walk.src += index as isize * axis.src;
            walk.dst += index as isize * axis.dst;
            let len = match axis.len - index {
                left if left <= most => left,
                _ if most > CHUNK_STEPS => most - most % CHUNK_STEPS,
                _ => most,
            };
            // Outer axes advance only around a whole inner one.
            most = if len == axis.len { most / len } else { 1 };
            walk.axes.push(Axis { len, ..axis });
        }
        walk.run = walk.axes.remove(0).len;
        Self { walk, repeats: self.repeats.clone() }
    }
}
