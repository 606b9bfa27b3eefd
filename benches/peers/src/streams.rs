//! Times waiting, and streams that overlap.

use crate::Result;
use crate::raw::Raw;
use crate::table::Table;
use crate::timer::Timer;
use crate::views::random;
use cpu_time::ProcessTime;
use pitchline::{Device, Layout, Pinned};
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

const MIB: usize = 1 << 20;

pub fn measure(device: &Device, timer: &mut Timer, table: &mut Table) -> Result<()> {
    let data = random::<u8>(256 * MIB);
    let mut source = device.pinned(data.len())?;
    source.copy_from_slice(&data);
    let source = Arc::new(source);
    awaiting(device, &source, timer, table)?;
    both_ways(device, &source, timer, table)?;
    pipeline(device, &source, timer, table)
}

fn first(source: &Arc<Pinned<u8>>, len: usize) -> (Arc<Pinned<u8>>, Layout) {
    (source.clone(), Layout::dense(&[len]).unwrap())
}

fn verify(right: bool) -> Result<()> {
    if right { Ok(()) } else { Err("a stream gave wrong bytes".into()) }
}

fn awaiting(
    device: &Device,
    source: &Arc<Pinned<u8>>,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let (stream, mut buffer) = (device.stream()?, device.upload(source)?);
    for (name, len) in
        [("4 B", 4), ("64 KiB", 64 << 10), ("4 MiB", 4 * MIB), ("256 MiB", 256 * MIB)]
    {
        let view = buffer.slice(..len)?;
        let awaited = || pollster::block_on(stream.read(&view).unwrap()).unwrap();
        verify(*awaited() == source[..len])?;
        let times = timer.race(
            0,
            &mut [
                ("pitchline", &mut |_| drop(awaited())),
                ("wait()", &mut |_| drop(stream.read(&view).unwrap().wait().unwrap())),
                ("read()", &mut |_| drop(view.read().unwrap())),
            ],
        );
        table.add_all("await a read", name, times);
    }
    for how in ["wait()", "await"] {
        let writes = (0..100).map(|_| stream.write(&mut buffer.as_view_mut(), source.clone()));
        let last = writes.collect::<std::result::Result<Vec<_>, _>>()?.pop().ok_or("no write")?;
        let (wall, cpu) = (Instant::now(), ProcessTime::now());
        if how == "await" { pollster::block_on(last) } else { last.wait() }?;
        let (cpu, wall) = (cpu.elapsed(), wall.elapsed());
        println!("{how} of {wall:.0?} used {:.1}% of a core", 100.0 * cpu.div_duration_f64(wall));
    }
    Ok(())
}

fn both_ways(
    device: &Device,
    source: &Arc<Pinned<u8>>,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let (up, down) = (device.stream()?, device.stream()?);
    for mib in [4, 16, 256] {
        let len = mib * MIB;
        let (raw, other) = (Raw::new(1)?, Raw::new(1)?);
        let (mut written, read) = (device.zeros::<u8>(len)?, device.upload(&source[..len])?);
        let mut both = || {
            let write = up.write(&mut written.as_view_mut(), first(source, len)).unwrap();
            let read = down.read(&read.as_view()).unwrap();
            write.wait().and(Ok(read.wait().unwrap())).unwrap()
        };
        verify(*both() == source[..len])?;
        let times = timer.race(
            0,
            &mut [
                ("pitchline", &mut |_| drop(both())),
                ("link", &mut |_| {
                    // SAFETY: it is only written. The pool gives the block that our reads use.
                    let mut sink = unsafe { device.pinned_uninit(len) }.unwrap();
                    raw.both_ways(&source[..len], &other, &mut sink);
                }),
            ],
        );
        table.add_all("both ways", &format!("{mib} MiB"), times);
        verify(*written.read()? == source[..len])?;
    }
    Ok(())
}

/// The stages of `examples/frames.rs`, together and alone.
fn pipeline(
    device: &Device,
    source: &Arc<Pinned<u8>>,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    const FRAMES: usize = 32;
    let (height, width) = (2160, 3840);
    let (up, split, down) = (device.stream()?, device.stream()?, device.stream()?);
    let (surface, rows) = device.pitched::<u8>(&[height * 3 / 2, width])?;
    let pitch = rows.strides()[0];
    let chroma = Layout::new(&[2, height / 2, width / 2], &[1, pitch, 2], height * pitch as usize)?;
    let planes = device.zeros(chroma.len())?;
    let slots = RefCell::new([(surface.try_clone()?, planes.try_clone()?), (surface, planes)]);
    let run = |stages: [bool; 3]| {
        let (mut slots, mut reads) = (slots.borrow_mut(), Vec::new());
        for frame in 0..FRAMES {
            let (surface, planes) = &mut slots[frame % 2];
            if stages[0] {
                up.write(&mut surface.view_mut(rows.clone())?, first(source, rows.len()))?;
            }
            if stages[1] {
                split.copy(&mut planes.as_view_mut(), &surface.view(chroma.clone())?)?;
            }
            if stages[2] {
                reads.push(down.read(&planes.as_view())?);
            }
            if reads.len() > 2 {
                reads.remove(0).wait()?;
            }
        }
        up.synchronize().and(split.synchronize()).and(down.synchronize())?;
        reads.pop().map(|read| read.wait()).transpose()
    };
    let pairs = source[height * width..rows.len()].chunks(2);
    let expected = pairs.clone().map(|pair| pair[0]).chain(pairs.map(|pair| pair[1]));
    verify(run([true; 3])?.is_some_and(|planes| planes.iter().copied().eq(expected)))?;
    let times = timer.race(
        0,
        &mut [
            ("pitchline", &mut |_| drop(run([true; 3]).unwrap())),
            ("upload alone", &mut |_| drop(run([true, false, false]).unwrap())),
            ("split alone", &mut |_| drop(run([false, true, false]).unwrap())),
            ("read alone", &mut |_| drop(run([false, false, true]).unwrap())),
        ],
    );
    table.add_all("pipeline", &format!("{FRAMES} 4K frames"), times);
    Ok(())
}
