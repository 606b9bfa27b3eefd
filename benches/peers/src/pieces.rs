//! Times batches of scattered pieces, beside the driver's batch call.

use crate::Result;
use crate::raw::Raw;
use crate::table::Table;
use crate::timer::{Entrant, Timer};
use crate::views::random;
use pitchline::{Device, Layout, View, ViewMut};

/// How many pieces, of how many KiB.
const CASES: [(usize, usize); 5] = [(16, 4), (2048, 4), (20_000, 4), (200_000, 4), (2048, 32)];
/// The driver's call is left out above this many, which would overlap in its memory.
const RAW_PIECES: usize = 20_000;

pub fn measure(device: &Device, timer: &mut Timer, table: &mut Table) -> Result<()> {
    let stream = device.stream()?;
    for (count, kib) in CASES {
        let (name, size) = (format!("{count} x {kib} KiB"), kib << 10);
        let (bytes, layout) = (count * size, Layout::dense(&[2 * count, size])?);
        // Every other block, so that none merge.
        let mut blocks: Vec<_> = (0..count).map(|i| 2 * i).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut blocks);
        let down: Vec<_> = blocks.iter().copied().zip(0..).collect();
        let up: Vec<_> = (0..).zip(blocks.iter().copied()).collect();
        let data = random::<u8>(2 * bytes);
        let expected =
            blocks.iter().map(|at| &data[at * size..][..size]).collect::<Vec<_>>().concat();
        let (raw, mut arena) = (Raw::new(bytes)?, device.zeros(2 * bytes)?);
        let (mut host, mut spare) = (device.pinned(bytes)?, Some(device.pinned(bytes)?));
        let mut race = |call: &str, entrants: &mut [Entrant<'_>]| {
            let wanted = entrants.len() - usize::from(count > RAW_PIECES);
            table.add_all(call, &name, timer.race(0, &mut entrants[..wanted]));
        };

        host.copy_from_slice(&expected);
        let dst = std::cell::RefCell::new(arena.view_mut(layout.clone())?);
        let (source, mut batch) = (View::from_slice(&host)?, raw.batch(&blocks, size, true));
        race(
            "write_blocks",
            &mut [
                ("stream", &mut |_| {
                    let pending =
                        stream.write_blocks(&mut dst.borrow_mut(), spare.take().unwrap(), &up);
                    spare = Some(pending.unwrap().wait().unwrap());
                }),
                ("pitchline", &mut |_| dst.borrow_mut().copy_blocks(&source, &up).unwrap()),
                ("link", &mut |_| raw.up(None, bytes)),
                ("raw batch", &mut |_| batch()),
            ],
        );

        host.fill(0);
        let (src, mut batch) = (arena.view(layout)?, raw.batch(&blocks, size, false));
        let mut dst = ViewMut::from_slice(&mut host)?;
        race(
            "read_blocks",
            &mut [
                ("stream", &mut |_| {
                    let pending = stream.read_blocks(&src, spare.take().unwrap(), &down);
                    spare = Some(pending.unwrap().wait().unwrap());
                }),
                ("pitchline", &mut |_| dst.copy_blocks(&src, &down).unwrap()),
                ("link", &mut |_| raw.down(None, bytes)),
                ("raw batch", &mut |_| batch()),
            ],
        );

        let views = blocks.iter().map(|at| arena.slice(at * size..(at + 1) * size));
        let views = views.collect::<pitchline::Result<Vec<_>>>()?;
        race(
            "read_many",
            &mut [
                ("stream", &mut |_| drop(stream.read_many(&views).unwrap().wait().unwrap())),
                ("pitchline", &mut |_| drop(device.read_many(&views).unwrap())),
                ("link", &mut |_| raw.down(None, bytes)),
                ("raw batch", &mut |_| batch()),
            ],
        );
        let read = device.read_many(&views)?;
        let mut right = *host == expected && *spare.unwrap() == expected;
        right &= read.iter().map(|piece| &piece[..]).eq(expected.chunks(size));

        for (call, memory) in [("upload_many", &host[..]), ("from slices", &expected)] {
            let views = memory.chunks(size).rev().map(View::from_slice);
            let views = views.collect::<pitchline::Result<Vec<_>>>()?;
            let mut batch = raw.batch(&blocks, size, true);
            race(
                call,
                &mut [
                    ("pitchline", &mut |_| drop(device.upload_many(&views).unwrap())),
                    ("link", &mut |_| raw.up(None, bytes)),
                    ("raw batch", &mut |_| batch()),
                ],
            );
            let buffers = device.upload_many(&views)?;
            let read =
                device.read_many(&buffers.iter().map(|it| it.as_view()).collect::<Vec<_>>())?;
            right &= read.iter().rev().map(|piece| &piece[..]).eq(expected.chunks(size));
        }
        if !right {
            return Err(format!("{name}: wrong bytes").into());
        }
    }
    device.trim();
    Ok(())
}
