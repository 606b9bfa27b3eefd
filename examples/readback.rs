//! Crops a pitched 4K RGBA frame, drops its alpha and reads it back as planes.

use pitchline::Device;
use std::time::Instant;

const HEIGHT: usize = 2160;
const WIDTH: usize = 3840;
const MARGIN: usize = 50;

fn pixel(y: usize, x: usize, channel: usize) -> u8 {
    ((y * 7919 + x * 31 + channel * 101) % 251) as u8
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto();
    println!("device: {device}");
    if let Some(reason) = device.fallback_reason() {
        println!("reason: {reason}");
    }

    // Rows are padded to a pitch, as a video decoder's are.
    let (mut frame, padded) = device.pitched::<u8>(&[HEIGHT, WIDTH + 16, 4])?;
    let rgba = padded.slice(1, ..WIDTH)?;
    let pixels = (0..rgba.len()).map(|i| pixel(i / 4 / WIDTH, i / 4 % WIDTH, i % 4));
    frame.view_mut(rgba.clone())?.write(&pixels.collect::<Vec<_>>())?;

    let (rows, columns) = (MARGIN..HEIGHT - MARGIN, MARGIN..WIDTH - MARGIN);
    let crop = rgba.slice(0, rows.clone())?.slice(1, columns.clone())?;
    let planes = frame.view(crop.slice(2, ..3)?.permute(&[2, 0, 1])?)?;
    println!("route:  {}", planes.read_plan()?);

    let lines = (0..3).flat_map(|channel| rows.clone().map(move |y| (y, channel)));
    let expected =
        lines.flat_map(|(y, channel)| columns.clone().map(move |x| pixel(y, x, channel)));
    if !planes.read()?.iter().copied().eq(expected) {
        return Err("the planes that came back are wrong".into());
    }

    let (start, repeats) = (Instant::now(), 20);
    for _ in 0..repeats {
        planes.read()?;
    }
    let rate = (repeats * planes.len()) as f64 / start.elapsed().as_secs_f64();
    println!("speed:  {:.1} GB/s, every byte checked", rate / 1e9);
    Ok(())
}
