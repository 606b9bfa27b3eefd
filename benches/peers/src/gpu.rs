//! Times pitchline, the raw driver and cudarc on one view.

use crate::c::{Interface, Twin};
use crate::raw::Raw;
use crate::table::Table;
use crate::timer::{Entrant, Timer};
use crate::verify::{Element, gather, gives};
use crate::views::{Case, random};
use crate::{Result, estimate, read_on, write_on};
use bytemuck::{cast_slice, cast_slice_mut};
use cudarc::driver::{CudaContext, CudaStream};
use pitchline::{Device, View, ViewMut};
use std::cell::RefCell;
use std::sync::Arc;

pub struct Peers {
    cudarc: Arc<CudaStream>,
    pub raw: Raw,
}

impl Peers {
    pub fn new(most_bytes: usize) -> Result<Self> {
        // This also makes the primary context current.
        let cudarc = CudaContext::new(0)?.new_stream()?;
        Ok(Self { cudarc, raw: Raw::new(most_bytes)? })
    }
}

pub fn measure<T: Element>(
    device: &Device,
    peers: &Peers,
    c: Option<&Interface>,
    case: &Case,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let (Peers { cudarc, raw }, layout, bytes) = (peers, &case.layout, case.bytes());
    let data = random::<T>(case.span());
    let expected = gather(&data, layout);
    let mut buffer = device.upload(&data)?;
    let mut dense = device.zeros::<T>(layout.len())?;

    let view = buffer.view(layout.clone())?;
    let (pinned, mut slice) = (view.read()?, vec![T::zeroed(); layout.len()]);
    let (stream, mut registered) = (device.stream()?, device.register(slice.clone())?);
    view.read_into(&mut slice)?;
    view.read_into(&mut registered)?;
    let mut combined = device.write_combined(layout.len())?;
    combined.write(&pinned)?;
    dense.copy_from(&view)?;
    let on_host = View::new(&data, layout.clone())?;
    // SAFETY: each copy of it is waited for, while the data is borrowed.
    let kept = unsafe { View::from_raw(data.as_ptr(), layout.clone()) }?;
    let mut right = [
        &pinned[..],
        &slice,
        &registered,
        &view.to_vec()?,
        &stream.read(&view)?.wait()?,
        &stream.to_vec(&view)?.wait()?,
        &dense.to_vec()?,
        &on_host.to_buffer(device)?.read()?,
    ]
    .map(|got| got == expected)
    .to_vec();
    for source in [&view, &kept] {
        dense.zero()?;
        stream.copy(&mut dense.as_view_mut(), source)?.wait()?;
        right.push(*dense.read()? == expected);
    }
    right.push(gives(cast_slice(&expected), |out| read_on(&stream, &view, out)));
    let slices = [&pinned[..], &slice, &registered].map(|it| View::from_slice(it).unwrap());
    for source in slices.iter().chain([&combined.as_view()]) {
        buffer.zero()?;
        buffer.view_mut(layout.clone())?.copy_from(source)?;
        right.push(gather(&buffer.read()?, layout) == expected);
    }
    for source in [&expected[..], &pinned] {
        buffer.zero()?;
        write_on(&stream, &mut buffer.view_mut(layout.clone())?, cast_slice(source));
        right.push(gather(&buffer.read()?, layout) == expected);
    }
    let twin = c.map(|c| Twin::new(c, device, case, &data, &expected)).transpose()?;
    right.extend(twin.as_ref().map(|twin| {
        gives(cast_slice(&expected), |out| {
            twin.write(out);
            twin.write(cast_slice_mut(&mut expected.clone()));
            twin.read_into(out);
        })
    }));
    if right.contains(&false) {
        return Err(format!("{}: wrong bytes ({right:?})", case.name).into());
    }

    // An estimate is of a loop over the same memory, so that is what it is held to.
    if table.wants("estimate") {
        let mut other = device.zeros::<T>(case.span())?;
        let (view, mut strided) = (buffer.view(layout.clone())?, other.view_mut(layout.clone())?);
        let mut out = device.pinned(layout.len())?;
        estimate("to pinned", case, &view, &mut ViewMut::from_slice(&mut out)?, timer, table)?;
        estimate("from pinned", case, &slices[0], &mut strided, timer, table)?;
        estimate("from a slice", case, &slices[1], &mut strided, timer, table)?;
        estimate("to a slice", case, &view, &mut ViewMut::from_slice(&mut slice)?, timer, table)?;
        estimate("on device", case, &view, &mut dense.as_view_mut(), timer, table)?;
    }

    // The driver's plain calls and cudarc only do dense copies.
    let theirs = RefCell::new(cudarc.alloc_zeros::<u8>(bytes)?);
    let c = || twin.as_ref().unwrap();
    let rows = match (layout.shape(), layout.strides()) {
        (&[rows, width], &[pitch, 1]) if pitch >= width as isize => {
            Some([width, pitch as usize].map(|n| n * case.element)).map(|row| (row, rows))
        }
        _ => None,
    };
    let mut race = |call: &str, entrants: Vec<Entrant<'_>>| {
        let takes_part = |(who, _): &Entrant<'_>| match *who {
            "raw" | "cudarc" => case.is_dense(),
            "raw 2D" => rows.is_some(),
            "C" => twin.is_some(),
            _ => true,
        };
        if table.wants(call) {
            let mut entrants: Vec<_> = entrants.into_iter().filter(takes_part).collect();
            table.add_all(call, &case.name, timer.race(bytes, &mut entrants));
        }
    };
    let finish =
        |result: std::result::Result<(), _>| result.and_then(|()| cudarc.synchronize()).unwrap();

    let (view, dense) = (buffer.view(layout.clone())?, RefCell::new(dense));
    race(
        "read",
        vec![
            ("pitchline", &mut |_| drop(view.read().unwrap())),
            ("link", &mut |_| raw.down(None, bytes)),
            ("stream", &mut |_| drop(stream.read(&view).unwrap().wait().unwrap())),
            ("C", &mut |_| c().read(drop)),
            ("raw 2D", &mut |_| {
                rows.into_iter()
                    .for_each(|([width, pitch], rows)| raw.rows_down(width, pitch, rows))
            }),
        ],
    );
    race(
        "on_device",
        vec![
            ("pitchline", &mut |_| dense.borrow_mut().copy_from(&view).unwrap()),
            ("stream", &mut |_| {
                stream.copy(&mut dense.borrow_mut().as_view_mut(), &view).unwrap().wait().unwrap()
            }),
            ("C", &mut |_| c().on_device()),
        ],
    );
    race(
        "read_into",
        vec![
            ("pitchline", &mut |out| view.read_into(cast_slice_mut(out)).unwrap()),
            ("link", &mut |_| raw.down(None, bytes)),
            ("stream", &mut |out| read_on(&stream, &view, out)),
            ("C", &mut |out| c().read_into(out)),
            ("raw", &mut |out| raw.down(Some(out), bytes)),
            ("cudarc", &mut |out| finish(cudarc.memcpy_dtoh(&*theirs.borrow(), out))),
        ],
    );
    race(
        "read_registered",
        vec![
            ("pitchline", &mut |_| view.read_into(&mut registered).unwrap()),
            ("link", &mut |_| raw.down(None, bytes)),
        ],
    );
    race(
        "to_vec",
        vec![
            ("pitchline", &mut |_| drop(view.to_vec().unwrap())),
            ("link", &mut |_| raw.down(None, bytes)),
            ("stream", &mut |_| drop(stream.to_vec(&view).unwrap().wait().unwrap())),
            ("cudarc", &mut |_| finish(cudarc.clone_dtoh(&*theirs.borrow()).map(drop))),
        ],
    );
    race(
        "to_buffer",
        vec![
            ("pitchline", &mut |_| drop(on_host.to_buffer(device).unwrap())),
            ("link", &mut |_| raw.up(None, bytes)),
            // A stream makes no new buffer of borrowed memory.
            ("stream", &mut |_| {
                stream.copy(&mut dense.borrow_mut().as_view_mut(), &kept).unwrap().wait().unwrap()
            }),
            ("C", &mut |_| c().upload(drop)),
            ("cudarc", &mut |_| {
                finish(cudarc.clone_htod(cast_slice::<_, u8>(&data[..layout.len()])).map(drop))
            }),
        ],
    );

    let view = RefCell::new(buffer.view_mut(layout.clone())?);
    let source = View::from_slice(&pinned)?;
    race(
        "write_pinned",
        vec![
            ("pitchline", &mut |_| view.borrow_mut().copy_from(&source).unwrap()),
            ("link", &mut |_| raw.up(None, bytes)),
            ("stream", &mut |_| write_on(&stream, &mut view.borrow_mut(), cast_slice(&pinned))),
        ],
    );
    for (call, source) in [
        ("write_registered", View::from_slice(&registered)?),
        ("write_combined", combined.as_view()),
    ] {
        let ours = &mut |_: &mut [u8]| view.borrow_mut().copy_from(&source).unwrap();
        race(call, vec![("pitchline", ours), ("link", &mut |_| raw.up(None, bytes))]);
    }
    race(
        "write",
        vec![
            ("pitchline", &mut |data| view.borrow_mut().write(cast_slice(data)).unwrap()),
            ("link", &mut |_| raw.up(None, bytes)),
            ("stream", &mut |data| write_on(&stream, &mut view.borrow_mut(), data)),
            ("C", &mut |data| c().write(data)),
            ("raw", &mut |data| raw.up(Some(data), bytes)),
            ("cudarc", &mut |data| finish(cudarc.memcpy_htod(&*data, &mut *theirs.borrow_mut()))),
        ],
    );
    Ok(())
}
