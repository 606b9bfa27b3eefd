//! Uploads every tensor of a safetensors file, and reads each back with its axes reversed.
//!
//! `cargo run --release --example weights -- model.safetensors`

use pitchline::{Device, Layout, Pod};
use safetensors::SafeTensors;
use std::error::Error;
use std::fs::File;
use std::process::ExitCode;
use std::time::{Duration, Instant};

#[derive(Default)]
struct Totals {
    bytes: usize,
    up: Duration,
    down: Duration,
}

/// Byte arrays as elements need no alignment, which a mapped file does not promise.
fn round_trip<T: Pod + PartialEq>(
    device: &Device,
    shape: &[usize],
    bytes: &[u8],
    totals: &mut Totals,
) -> Result<(), Box<dyn Error>> {
    let data: &[T] = bytemuck::cast_slice(bytes);
    let start = Instant::now();
    let buffer = device.upload(data)?;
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
    match (0..data.len()).find(|&index| reversed[index] != data[source(index)]) {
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
    for (name, tensor) in tensors.iter() {
        let round_trip = match tensor.dtype().bitsize() {
            8 => round_trip::<[u8; 1]>,
            16 => round_trip::<[u8; 2]>,
            32 => round_trip::<[u8; 4]>,
            64 => round_trip::<[u8; 8]>,
            bits => {
                return Err(format!("{name}: elements of {bits} bits are not whole bytes").into());
            }
        };
        round_trip(&device, tensor.shape(), tensor.data(), &mut totals)
            .map_err(|error| format!("{name}: {error}"))?;
    }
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
