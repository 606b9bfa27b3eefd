//! A copy that is planned and supplied ahead, so that starting it only submits to one queue.

use super::{Block, Engine, Path};
use crate::backend::{Place, Queue};
use crate::layout::Walk;
use crate::plan::{Dma, Mover, QUEUED_CALLS, STAGING, Stages, Way};
use crate::{Error, Memory, Result};

pub(crate) struct Recipe {
    engine: Engine,
    ends: [Place; 2],
    steps: Steps,
}

enum Steps {
    Direct(Mover, Walk),
    /// The chunks take turns on this scratch.
    Packed(Box<Stages>, Block),
}

impl Recipe {
    pub fn new(path: &Path<&Engine>, walk: Walk) -> Result<Self> {
        let (engine, mut ends) = (path.engine, [path.src, path.dst]);
        engine.check().and_then(|()| engine.check_pointers())?;
        let other_gpu = path.other.is_some_and(|it| !it.means.host);
        let steps = if walk.run == 0 || (engine.means.host && !other_gpu) {
            Steps::Direct(Mover::Kernel, walk)
        } else if other_gpu || ends.iter().all(|it| it.memory != Memory::Device) {
            return Err(Error::NotPreparable(
                "it is not within one GPU, or between that and the host",
            ));
        } else {
            engine.steps(&mut ends, walk)?
        };
        Ok(Self { engine: engine.clone(), ends, steps })
    }

    /// # Safety
    /// As for `Backend::submit`. The recipe outlives the work, and no two runs of it overlap.
    pub unsafe fn submit(&self, queue: Queue) -> Result<()> {
        let Self { engine, ends: ends @ [src, dst], steps } = self;
        // SAFETY: the caller's promise. The scratch holds any chunk, and only this queue uses it.
        unsafe {
            match steps {
                Steps::Direct(_, walk) if walk.run == 0 => engine.check(),
                Steps::Direct(mover, walk) => engine.enqueue(queue, *mover, *src, *dst, walk),
                Steps::Packed(stages, scratch) => stages.chunks().try_for_each(|chunk| {
                    engine.enqueue_chunk(queue, stages, &chunk, *ends, Some(scratch.place()))
                }),
            }
        }
    }
}

impl Engine {
    fn steps(&self, ends: &mut [Place; 2], walk: Walk) -> Result<Steps> {
        let mut means = self.means;
        let [src, dst] = ends;
        self.recognise_both(src, dst, &walk);
        for (place, source) in ends.iter_mut().zip([true, false]) {
            let reach = walk.reach(source);
            if place.memory == Memory::Pageable {
                let [first, last] = [reach.start, reach.end - 1]
                    .map(|at| self.backend.pinned_range(place.address(at)));
                if first.is_none() || first != last {
                    return Err(Error::NotPreparable("its host memory is not pinned as one range"));
                }
                // Another library's memory may have other addresses on the GPU, or none.
                (place.memory, means.mapped) = (Memory::Pinned, false);
            }
        }
        // Scratch would be held for as long as it lives, so it takes none where DMA does well.
        means.scratch &= !Dma::new(&walk, means.max_pitch).is_fast();
        let mover = match self.way(&walk, ends[0].memory, ends[1].memory, &mut means)? {
            Way::Direct(mover) => mover,
            Way::Staged(stages) if !stages.host_pass => {
                let bytes = STAGING[stages.size].bytes.min(stages.wire.bytes());
                return Ok(Steps::Packed(stages, self.allocate(Memory::Device, bytes, 1)?));
            }
            Way::Staged(_) if means.mapped && self.has_kernels()? => Mover::Kernel,
            Way::Staged(_) if Dma::new(&walk, means.max_pitch).calls() <= QUEUED_CALLS => {
                Mover::Dma
            }
            _ => return Err(Error::NotPreparable("here its layout needs the host's help")),
        };
        Ok(Steps::Direct(mover, walk))
    }
}
