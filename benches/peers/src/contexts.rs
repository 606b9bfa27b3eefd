//! Times copies between two contexts of one GPU, which stand in for two GPUs.

use crate::Result;
use crate::raw::Raw;
use crate::table::Table;
use crate::timer::Timer;
use crate::verify::{Element, gather};
use crate::views::{Case, random};
use cudarc::driver::CudaContext;
use pitchline::Device;

pub fn open() -> Result<Device> {
    let context = CudaContext::new_non_primary(0, 0)?;
    // SAFETY: the handle keeps the context alive.
    Ok(unsafe { Device::builder().context(context.cu_ctx().cast(), context) }?)
}

pub fn measure<T: Element>(
    [here, there]: [&Device; 2],
    raw: &Raw,
    case: &Case,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let (data, bytes) = (random::<T>(case.span()), case.bytes());
    let buffer = here.upload(&data)?;
    let view = buffer.view(case.layout.clone())?;
    let mut far = view.to_buffer(there)?;
    if far.to_vec()? != gather(&data, &case.layout) {
        return Err(format!("{}: wrong bytes", case.name).into());
    }
    let far = std::cell::RefCell::new(&mut far);
    let times = timer.race(
        bytes,
        &mut [
            ("pitchline", &mut |_| far.borrow_mut().copy_from(&view).unwrap()),
            ("link", &mut |_| raw.down(None, bytes)),
            ("read, write", &mut |_| far.borrow_mut().write(&view.read().unwrap()).unwrap()),
        ],
    );
    table.add_all("between", &case.name, times);
    Ok(())
}
