//! A copy's plan, and its time as measured on stand-in memory.

use super::{Block, Engine, Path};
use crate::backend::Place;
use crate::cpu::heap::empty_vec;
use crate::layout::Walk;
use crate::plan::{CREW_BYTES, Outline, SAMPLE_BYTES, Way, Wire, sample};
use crate::{Memory, Result, Route};
use std::time::{Duration, Instant};

/// A sample runs this often, and for this long. The faster half shows it warm and undisturbed.
const RUNS: (usize, Duration) = (6, Duration::from_millis(5));

impl Path<Engine> {
    /// What a copy does in a steady loop, while staging lasts.
    pub fn outline(&self, walk: Walk) -> Result<Outline> {
        self.engine.backend.check()?;
        let (runner, peer) = (self.runner(&walk, false)?.ok(), self.source.is_some());
        let engine = runner.unwrap_or(&self.engine);
        let (mut src, mut dst) = (self.src, self.dst);
        // A small copy does not stop to look, but the driver does.
        engine.recognise_both(&mut src, &mut dst, &walk);
        let (src, dst, mut means) = engine.survey(engine.means, src, dst, &walk, usize::MAX);
        let (src, dst) = (src.memory, dst.memory);
        means.host |= src != Memory::Device && dst != Memory::Device;
        let way = match runner {
            Some(engine) => engine.way(&walk, src, dst, &mut means)?,
            None => Way::Relay(Wire::in_dst_order(&walk).into()),
        };
        Ok(Outline { walk, src, dst, peer, means, way })
    }

    /// Times a walk like the outline's, scaled down if that is large. Its own memory is not touched.
    pub fn estimate(&self, outline: &Outline) -> Result<Duration> {
        if outline.walk.run == 0 {
            return Ok(Duration::ZERO);
        }
        let large = sample(&outline.walk, SAMPLE_BYTES);
        // The host's stand-ins leave with this engine.
        let host = Engine::host();
        let stand_in = |engine: &Engine, memory, source: bool| -> Result<Block> {
            let len = large.reach(source).end as usize;
            let engine = if engine.means.host { &host } else { engine };
            let block = match memory {
                // As a user's slice is: from the allocator, with no advice on its pages.
                Memory::Pageable => {
                    let mut data = empty_vec::<u8>(len)?;
                    Block::adopted(engine, Place::host(data.as_mut_ptr()), data)
                }
                _ => engine.allocate(memory, len, 1)?,
            };
            // SAFETY: the blocks are ours, and of this size.
            unsafe {
                if memory == Memory::Pinned && source && !engine.means.host {
                    // The GPU reads lines slowly for as long as a core that wrote them holds them.
                    let filler = engine.allocate(Memory::Device, len, 1)?;
                    engine.set(filler.place(), len, 0x5A)?;
                    engine.copy(filler.place(), block.place(), &Walk::dense(len))?;
                } else {
                    engine.set(block.place(), len, 0x5A)?;
                }
            }
            Ok(block)
        };
        let src = stand_in(self.source.as_ref().unwrap_or(&self.engine), outline.src, true)?;
        let dst = stand_in(&self.engine, outline.dst, false)?;
        let time = |walk: &Walk| self.time([src.place(), dst.place()], walk);
        let (seconds, bytes) = (time(&large)?, large.bytes() as f64);
        let mut pace = seconds / bytes;
        if (4..outline.walk.bytes()).contains(&large.bytes()) {
            // The fixed costs are paid only once. A smaller sample tells them from the rest.
            // It should still have the crew, if that one had.
            let small = sample(&large, CREW_BYTES.clamp(large.bytes() / 4, large.bytes() / 2));
            let slope = (seconds - time(&small)?) / (bytes - small.bytes() as f64);
            // Noise must not explain a long time away.
            pace = slope.max(seconds / (2 * SAMPLE_BYTES) as f64).min(pace);
        }
        let total = seconds + pace * (outline.walk.bytes() as f64 - bytes);
        Ok(Duration::try_from_secs_f64(total).unwrap_or(Duration::MAX))
    }

    /// The seconds that a sample takes between its stand-ins.
    fn time(&self, [src, dst]: [Place; 2], walk: &Walk) -> Result<f64> {
        let (path, start, mut times) =
            (Self { src, dst, ..self.clone() }, Instant::now(), Vec::new());
        while times.len() < RUNS.0 || start.elapsed() < RUNS.1 {
            let start = Instant::now();
            // SAFETY: the stand-ins are ours and hold the sample, which writes no byte twice.
            unsafe { path.copy(walk, false, &mut Route::Dma) }?;
            times.push(start.elapsed());
        }
        times.sort_unstable();
        Ok(times[times.len() / 3].as_secs_f64())
    }
}
