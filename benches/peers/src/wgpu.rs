//! Times the wgpu back end beside wgpu's usual idiom, on the same device.

use crate::Result;
use crate::table::Table;
use crate::timer::Timer;
use crate::verify::{Element, gather, gather_into};
use crate::views::{Case, random};
use bytemuck::{cast_slice, cast_slice_mut};
use pitchline::wgpu::{self, Buffer, BufferUsages as Usages};
use pitchline::{Device, Layout, Pod};

struct Idiom<'a>(&'a wgpu::Device, &'a wgpu::Queue);

impl Idiom<'_> {
    fn buffer(&self, bytes: usize, usage: Usages) -> Buffer {
        let (size, usage) = (bytes.next_multiple_of(4) as u64, usage | Usages::COPY_DST);
        self.0.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    fn wait(&self) {
        self.0.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }

    fn write(&self, dst: &Buffer, bytes: &[u8]) {
        self.1.write_buffer(dst, 0, bytes);
        self.1.submit([]);
        self.wait();
    }

    /// Fills all of `dst`.
    fn copy(&self, src: &Buffer, offset: usize, dst: &Buffer) {
        let mut encoder = self.0.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(src, offset as u64, dst, 0, dst.size());
        self.1.submit([encoder.finish()]);
    }

    /// A fresh staging buffer, a copy of the covering range, a map, and a gather on the host.
    fn read<T: Pod>(&self, src: &Buffer, layout: &Layout, out: &mut [T]) {
        let first = layout.reach().start as usize & !3;
        let staging =
            self.buffer((layout.reach().end as usize - first) * size_of::<T>(), Usages::MAP_READ);
        self.copy(src, first * size_of::<T>(), &staging);
        staging.map_async(wgpu::MapMode::Read, .., std::result::Result::unwrap);
        self.wait();
        let mapped = staging.get_mapped_range(..).unwrap();
        gather_into(
            cast_slice(&mapped),
            (layout.offset() - first) as isize,
            layout.shape(),
            layout.strides(),
            out,
        );
    }
}

pub fn measure<T: Element>(
    device: &Device,
    case: &Case,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let idiom = device.as_wgpu().map(|(device, queue)| Idiom(device, queue)).ok_or("not wgpu")?;
    let (layout, bytes, data) =
        (&case.layout, case.bytes(), random::<T>(case.span().next_multiple_of(4)));
    let (mut buffer, theirs) =
        (device.upload(&data)?, idiom.buffer(size_of_val(&*data), Usages::COPY_SRC));
    idiom.write(&theirs, cast_slice(&data));
    let (expected, view) = (gather(&data, layout), buffer.view(layout.clone())?);
    let (pinned, slice, mut idiomatic) =
        (view.read()?, view.to_vec()?, vec![T::zeroed(); layout.len()]);
    idiom.read(&theirs, layout, &mut idiomatic);
    let mut right = [&*pinned, &slice, &idiomatic].map(|got| got == expected).to_vec();
    for source in [&*pinned, &slice] {
        buffer.zero()?;
        buffer.view_mut(layout.clone())?.write(source)?;
        right.push(gather(&buffer.to_vec()?, layout) == expected);
    }
    if right.contains(&false) {
        return Err(format!("{}: wrong bytes ({right:?})", case.name).into());
    }

    let (view, reused) = (
        buffer.view(layout.clone())?,
        idiom.buffer(bytes.min(theirs.size() as usize), Usages::MAP_READ),
    );
    let times = timer.race(
        bytes,
        &mut [
            ("pitchline", &mut |_| drop(view.read().unwrap())),
            ("link", &mut |_| {
                idiom.copy(&theirs, 0, &reused);
                idiom.wait();
            }),
            ("idiom", &mut |out| idiom.read::<T>(&theirs, layout, cast_slice_mut(out))),
            ("read_into", &mut |out| view.read_into(cast_slice_mut(out)).unwrap()),
        ],
    );
    table.add_all("read_into", &case.name, vec![("pitchline", times[3].1), times[1], times[2]]);
    table.add_all("read", &case.name, times[..3].to_vec());
    let view = std::cell::RefCell::new(buffer.view_mut(layout.clone())?);
    let entrants: &mut [crate::timer::Entrant<'_>] = &mut [
        ("pitchline", &mut |data| view.borrow_mut().write(cast_slice(data)).unwrap()),
        ("from pinned", &mut |_| view.borrow_mut().write(&pinned).unwrap()),
        ("idiom", &mut |data| idiom.write(&theirs, data)),
    ];
    table.add_all(
        "write",
        &case.name,
        timer.race(bytes, &mut entrants[..2 + usize::from(case.is_dense())]),
    );
    Ok(())
}
