//! Uploads every tensor of a safetensors file, and reads each back with its axes reversed.
//!
//! `cargo run --release --example weights -- model.safetensors`

use bytemuck::bytes_of;
use indicatif::{ProgressBar, ProgressStyle};
use pitchline::{Device, Layout, Pod, Progress, View};
use safetensors::SafeTensors;
use std::error::Error;
use std::fs::File;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Totals {
    bytes: usize,
    up: Duration,
    down: Duration,
}

/// `bytes` need not be aligned for `T`, which a mapped file does not promise.
fn round_trip<T: Pod>(
    device: &Device,
    shape: &[usize],
    bytes: &[u8],
    bar: &ProgressBar,
    totals: &mut Totals,
) -> Result<(), Box<dyn Error>> {
    let before = totals.bytes;
    let show = |progress: Progress| {
        bar.set_position((before + progress.done) as u64);
        ControlFlow::Continue(())
    };
    let start = Instant::now();
    let source = View::<T>::from_bytes(bytes, Layout::dense(shape)?)?;
    let buffer = source.with_progress(&show).to_buffer(device)?;
    let uploaded = Instant::now();
    let axes: Vec<_> = (0..shape.len()).rev().collect();
    let reversed = buffer.view(Layout::dense(shape)?.permute(&axes)?)?.read()?;
    totals.down += uploaded.elapsed();
    totals.up += uploaded - start;
    totals.bytes += bytes.len();

    // The same index with its digits in the opposite order.
    let source = |mut index: usize| {
        shape.iter().fold(0, |position, &len| {
            let digit = index % len;
            index /= len;
            position * len + digit
        })
    };
    let original = |index| &bytes[source(index) * size_of::<T>()..][..size_of::<T>()];
    match (0..reversed.len()).find(|&index| bytes_of(&reversed[index]) != original(index)) {
        Some(index) => Err(format!("element {index} came back wrong").into()),
        None => Ok(()),
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: weights FILE.safetensors")?;
    let named = |error: &dyn Error| format!("{path}: {error}");
    // SAFETY: nobody changes the file while this runs.
    let map = File::open(&path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    let map = map.map_err(|error| named(&error))?;
    let tensors = SafeTensors::deserialize(&map).map_err(|error| named(&error))?;

    let device = Device::auto();
    device.warm_up()?;
    let mut totals = Totals::default();
    let bar = ProgressBar::new(tensors.iter().map(|(_, tensor)| tensor.data().len() as u64).sum())
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}")?);
    for (name, tensor) in tensors.iter() {
        let round_trip = match tensor.dtype().bitsize() {
            8 => round_trip::<u8>,
            16 => round_trip::<u16>,
            32 => round_trip::<u32>,
            64 => round_trip::<u64>,
            bits => {
                return Err(format!("{name}: elements of {bits} bits are not whole bytes").into());
            }
        };
        round_trip(&device, tensor.shape(), tensor.data(), &bar, &mut totals)
            .map_err(|error| format!("{name}: {error}"))?;
    }
    bar.finish();
    let Totals { bytes, up, down } = totals;
    println!("{device}: {} tensors, {bytes} bytes, all checked", tensors.len());
    println!("upload {up:.1?}, reversed read {down:.1?}, first use of each pool included");
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
