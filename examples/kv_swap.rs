//! Swaps the KV-cache blocks of several requests out to the host and back, under tokio.

use pitchline::{Buffer, Device, Layout, Pinned, Stream};
use std::sync::Arc;
use std::time::Instant;

/// Keys and values of each layer, the blocks of a request's arena, and a block's elements.
const SHAPE: [usize; 3] = [2 * 16, 64, 2048];
const REQUESTS: usize = 4;
const SWAPPED: usize = SHAPE[1] / 2;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Moves the even blocks out, and back in as the odd ones.
async fn swap(
    stream: Arc<Stream>,
    mut cache: Buffer<u16>,
    host: Pinned<u16>,
) -> Result<Buffer<u16>> {
    // With the block axis first, a block is one strided piece across all layers.
    let blocks = Layout::dense(&SHAPE)?.permute(&[1, 0, 2])?;
    let out: Vec<_> = (0..SWAPPED).map(|slot| (2 * slot, slot)).collect();
    let host = stream.read_blocks(&cache.view(blocks.clone())?, host, &out)?.await?;
    let back: Vec<_> = (0..SWAPPED).map(|slot| (slot, 2 * slot + 1)).collect();
    stream.write_blocks(&mut cache.view_mut(blocks)?, host, &back)?.await?;
    Ok(cache)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let device = Device::auto();
    let stream = Arc::new(device.stream()?);
    let len = SHAPE.iter().product::<usize>();
    let block_numbers: Vec<_> = (0..REQUESTS * len).map(|i| (i / SHAPE[2]) as u16).collect();
    let (mut caches, mut slots) =
        (device.upload(&block_numbers)?, device.pinned(REQUESTS * len / 2)?);

    // Each request owns a part of both arenas.
    let (mut tasks, start) = (Vec::new(), Instant::now());
    for request in (0..REQUESTS).rev() {
        let (cache, host) = (caches.split_off(request * len)?, slots.split_off(request * len / 2)?);
        tasks.push(tokio::spawn(swap(stream.clone(), cache, host)));
    }
    let mut swapped = Vec::new();
    for task in tasks {
        swapped.push(task.await??);
    }
    let rate = (REQUESTS * len * size_of::<u16>()) as f64 / start.elapsed().as_secs_f64();

    for (cache, before) in swapped.iter().rev().zip(block_numbers.chunks(len)) {
        if !cache.read()?.iter().zip(before).all(|(&now, before)| now == before & !1) {
            return Err("a block came back wrong".into());
        }
    }
    println!("{device}: swapped at {:.1} GB/s, every byte checked", rate / 1e9);
    Ok(())
}
