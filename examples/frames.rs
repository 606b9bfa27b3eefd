//! A double-buffered pipeline of pitched NV12 frames: upload, split the chroma, read back.
//!
//! Each stage has a stream. Nothing here orders them: each copy waits for its own buffers.

use pitchline::{Device, Layout, Pinned};
use std::collections::VecDeque;
use std::time::Instant;

const HEIGHT: usize = 2160;
const WIDTH: usize = 3840;
const FRAMES: usize = 120;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Stands for a decoder. It stamps the first U and the last V.
fn decode(frame: &mut [u8], number: usize) {
    frame[HEIGHT * WIDTH] = number as u8;
    frame[frame.len() - 1] = !(number as u8);
}

fn check(planes: &[u8], number: usize) -> Result<()> {
    let right = [planes[0], planes[planes.len() - 1]] == [number as u8, !(number as u8)];
    if right { Ok(()) } else { Err(format!("frame {number} came back wrong").into()) }
}

fn main() -> Result<()> {
    let device = Device::auto();
    let (up, split, down) = (device.stream()?, device.stream()?, device.stream()?);

    // NV12 is rows of luma, then half as many of U and V in turn.
    let (first, rows) = device.pitched::<u8>(&[HEIGHT * 3 / 2, WIDTH])?;
    let pitch = rows.strides()[0];
    let chroma = Layout::new(&[2, HEIGHT / 2, WIDTH / 2], &[1, pitch, 2], HEIGHT * pitch as usize)?;
    let mut surfaces = [first.try_clone()?, first];
    let mut planes = [device.zeros(chroma.len())?, device.zeros(chroma.len())?];
    let mut idle: Vec<Pinned<u8>> = vec![device.pinned(rows.len())?, device.pinned(rows.len())?];

    let (mut uploads, mut reads) = (VecDeque::new(), VecDeque::new());
    let start = Instant::now();
    for number in 0..FRAMES {
        let (surface, planes) = (&mut surfaces[number % 2], &mut planes[number % 2]);
        let mut frame = idle.pop().ok_or("no frame is idle")?;
        decode(&mut frame, number);
        uploads.push_back(up.write(&mut surface.view_mut(rows.clone())?, frame)?);
        split.copy(&mut planes.as_view_mut(), &surface.view(chroma.clone())?)?;
        reads.push_back((number, down.read(&planes.as_view())?));

        // Wait only for older frames, so that the link always has the next one.
        for upload in uploads.drain(..uploads.len() - 1) {
            idle.push(upload.wait()?);
        }
        for (number, read) in reads.drain(..reads.len().saturating_sub(2)) {
            check(&read.wait()?, number)?;
        }
    }
    reads.into_iter().try_for_each(|(number, read)| check(&read.wait()?, number))?;
    println!("{device}: {:.0} 4K frames a second", FRAMES as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
