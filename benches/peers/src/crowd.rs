//! Times several threads that copy dense slices at once, through pitchline or the raw driver.

use crate::Result;
use crate::raw::Raw;
use crate::table::Table;
use crate::timer::{ARENA_BYTES, ROUNDS};
use crate::views::{Case, random};
use cudarc::driver::CudaContext;
use pitchline::Device;
use std::sync::Barrier;
use std::time::{Duration, Instant};

const ROUND_TIME: Duration = Duration::from_millis(60);
const RACES: [(&str, &str); 4] =
    [("write", "pitchline"), ("write", "raw"), ("read_into", "pitchline"), ("read_into", "raw")];

/// The time of a race is the mean over the threads' calls, in its median round.
pub fn measure(device: &Device, callers: usize, case: &Case, table: &mut Table) -> Result<()> {
    let (context, bytes, barrier) = (CudaContext::new(0)?, case.bytes(), Barrier::new(callers));
    let caller = || {
        context.bind_to_thread().unwrap();
        let mut arena = random::<u8>((ARENA_BYTES / callers).max(bytes));
        let (raw, mut buffer) = (Raw::new(1).unwrap(), device.upload(&arena[..bytes]).unwrap());
        assert!(buffer.to_vec().unwrap() == arena[..bytes], "{}: wrong bytes", case.name);
        let mut starts = (0..=arena.len() - bytes).step_by(bytes.next_multiple_of(64)).cycle();
        let mut copy = |race| {
            let slice = &mut arena[starts.next().unwrap()..][..bytes];
            match race {
                0 => buffer.write(slice).unwrap(),
                1 => raw.up(Some(slice), bytes),
                2 => buffer.read_into(slice).unwrap(),
                _ => raw.down(Some(slice), bytes),
            }
        };
        let round = |turn: usize| {
            copy(turn % RACES.len());
            barrier.wait();
            let (start, mut calls) = (Instant::now(), 0);
            while start.elapsed() < ROUND_TIME {
                copy(turn % RACES.len());
                calls += 1;
            }
            let micros = start.elapsed().as_secs_f64() * 1e6;
            barrier.wait();
            (micros, calls)
        };
        (0..ROUNDS * RACES.len()).map(round).collect::<Vec<_>>()
    };
    let threads: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(caller)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let mean = |turn: usize| {
        let rounds = || threads.iter().map(|rounds| rounds[turn]);
        rounds().map(|round| round.0).sum::<f64>()
            / f64::from(rounds().map(|round| round.1).sum::<u32>())
    };
    for (race, (call, who)) in RACES.into_iter().enumerate() {
        let mut means: Vec<_> = (0..ROUNDS).map(|round| mean(round * RACES.len() + race)).collect();
        means.sort_by(f64::total_cmp);
        table.add(call, &case.name, who, means[ROUNDS / 2]);
    }
    Ok(())
}
