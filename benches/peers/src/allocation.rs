//! Times allocating and freeing uninitialised memory, beside cudarc.

use crate::Result;
use crate::table::Table;
use cudarc::driver::CudaContext;
use pitchline::Device;
use std::hint::black_box;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

/// A name, the threads, and the live blocks of each. A turn replaces the oldest of those.
const CASES: [(&str, usize, usize); 4] =
    [("1 live", 1, 1), ("1,000 live", 1, 1000), ("100,000 live", 1, 100_000), ("8 threads", 8, 1)];
const SIZES: [usize; 4] = [512, 4096, 1000, 20_000];
const TIME: Duration = Duration::from_millis(100);
/// cudarc pins each block anew, which would take too long for more.
const PINNED_LIVE: usize = 1000;

/// The mean microseconds of a turn, as each thread sees it.
fn turns<B>(threads: usize, live: usize, allocate: impl Fn(usize) -> B + Sync) -> f64 {
    let barrier = Barrier::new(threads);
    let run = || {
        let mut blocks: Vec<_> = (0..live).map(|i| allocate(SIZES[i % 4])).collect();
        let mut slots = (0..live).cycle().zip(SIZES.into_iter().cycle());
        let mut hundred =
            || slots.by_ref().take(100).for_each(|(i, size)| blocks[i] = black_box(allocate(size)));
        hundred();
        barrier.wait();
        let (start, mut turns) = (Instant::now(), 0.0);
        while start.elapsed() < TIME {
            hundred();
            turns += 100.0;
        }
        start.elapsed().as_secs_f64() * 1e6 / turns / threads as f64
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

pub fn measure(device: &Device, context: &Arc<CudaContext>, table: &mut Table) -> Result<()> {
    let stream = context.new_stream()?;
    for (name, threads, live) in CASES {
        // SAFETY: the memory is never read.
        unsafe {
            table.add(
                "uninit",
                name,
                "pitchline",
                turns(threads, live, |len| device.uninit::<u8>(len).unwrap()),
            );
            table.add(
                "uninit",
                name,
                "cudarc",
                turns(threads, live, |len| stream.alloc::<u8>(len).unwrap()),
            );
            let ours = turns(threads, live, |len| device.pinned_uninit::<u8>(len).unwrap());
            table.add("pinned_uninit", name, "pitchline", ours);
            if live <= PINNED_LIVE {
                let theirs = turns(threads, live, |len| context.alloc_pinned::<u8>(len).unwrap());
                table.add("pinned_uninit", name, "cudarc", theirs);
            }
        }
    }
    device.trim();
    Ok(())
}
