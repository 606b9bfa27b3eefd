//! Times the CPU device, ndarray and strided-perm on one view.

use crate::Result;
use crate::c::{Interface, Twin};
use crate::table::Table;
use crate::timer::{Entrant, Timer};
use crate::verify::{Element, gather, gives};
use crate::views::{Case, random};
use ndarray::{
    ArrayView, ArrayViewMut, Axis, Dimension, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn, ShapeBuilder,
    Zip,
};
use pitchline::{Device, Layout, Pod, ViewMut};
use strided_view::{StridedView, StridedViewMut};
use threadteam::{Exec, Pool};

type Measure = fn(&Device, &Pool, Option<&Interface>, &Case, &mut Timer, &mut Table) -> Result<()>;

/// ndarray is fastest when it knows the rank, so this gives the function for it.
pub fn measurer<T: Element>(rank: usize) -> Measure {
    match rank {
        1 => measure::<T, Ix1>,
        2 => measure::<T, Ix2>,
        3 => measure::<T, Ix3>,
        4 => measure::<T, Ix4>,
        5 => measure::<T, Ix5>,
        6 => measure::<T, Ix6>,
        _ => measure::<T, IxDyn>,
    }
}

fn measure<T: Element, D: Dimension>(
    device: &Device,
    pool: &Pool,
    c: Option<&Interface>,
    case: &Case,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let layout = &case.layout;
    let buffer = device.adopt(random::<T>(case.span()))?;
    let (data, dense) = (buffer.as_slice()?, Layout::dense(layout.shape())?);
    let ours = buffer.view(layout.clone())?;
    let array = array::<T, D>(data, layout)?;
    let strided =
        StridedView::new(data, layout.shape(), layout.strides(), layout.offset() as isize)?;
    let mut exec = Exec::new(pool, usize::MAX)?;

    let mut perm = |out: &mut [u8]| {
        let out =
            StridedViewMut::new(bytemuck::cast_slice_mut(out), dense.shape(), dense.strides(), 0);
        strided_perm::copy_into(&mut out.unwrap(), &strided, exec.reborrow()).unwrap();
    };
    let (expected, stream) = (gather(data, layout), device.stream()?);
    let twin = c.map(|c| Twin::new(c, device, case, data, &expected)).transpose()?;
    let entrants: &mut [Entrant<'_>] = &mut [
        ("pitchline", &mut |out| ours.read_into(bytemuck::cast_slice_mut(out)).unwrap()),
        ("ndarray", &mut |out| shaped(&array, out).assign(&array)),
        ("ndarray par", &mut |out| {
            Zip::from(shaped(&array, out)).and(&array).par_for_each(|to, from| *to = *from)
        }),
        ("strided-perm", &mut perm),
        ("stream", &mut |out| crate::read_on(&stream, &ours, out)),
        ("C", &mut |out| twin.as_ref().unwrap().read_into(out)),
    ];
    let count = entrants.len() - usize::from(twin.is_none());
    let entrants = &mut entrants[..count];
    for (who, run) in entrants.iter_mut() {
        if !gives(bytemuck::cast_slice(&expected), run) {
            return Err(format!("{}: {who} gave wrong bytes", case.name).into());
        }
    }
    for (who, micros) in timer.race(case.bytes(), entrants) {
        table.add("read_into", &case.name, who, micros);
    }
    if table.wants("estimate") {
        let mut out = expected;
        crate::estimate(
            "to a slice",
            case,
            &ours,
            &mut ViewMut::from_slice(&mut out)?,
            timer,
            table,
        )?;
    }
    Ok(())
}

fn shaped<'a, T: Pod, D: Dimension>(
    like: &ArrayView<'_, T, D>,
    out: &'a mut [u8],
) -> ArrayViewMut<'a, T, D> {
    ArrayViewMut::from_shape(like.raw_dim(), bytemuck::cast_slice_mut(out)).unwrap()
}

/// ndarray takes no negative strides, so those axes are turned round afterwards.
fn array<'a, T, D: Dimension>(data: &'a [T], layout: &Layout) -> Result<ArrayView<'a, T, D>> {
    let flipped = || (0..layout.shape().len()).filter(|&axis| layout.strides()[axis] < 0);
    let upwards = flipped().try_fold(layout.clone(), |layout, axis| layout.flip(axis))?;
    let strides: Vec<_> = upwards.strides().iter().map(|&stride| stride as usize).collect();
    let shape = IxDyn(layout.shape()).strides(IxDyn(&strides));
    let mut array = ArrayView::from_shape(shape, &data[upwards.offset()..])?;
    flipped().for_each(|axis| array.invert_axis(Axis(axis)));
    Ok(array.into_dimensionality()?)
}
