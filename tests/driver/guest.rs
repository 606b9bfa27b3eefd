//! A driver that fails while we work with another library's things.

use crate::common::{eventually, fake, layout};
use pitchline::dlpack::{self, dlpark::versioned::Dlpack};
use pitchline::sys::CU_STREAM_PER_THREAD;
use pitchline::{DType, Device, DynBuffer, Grid, Result};

#[test]
fn each_call_fails_in_turn() {
    fn tour(device: &mut Option<Device>) -> Result<()> {
        let device = device.get_or_insert(Device::cuda(0)?);
        let kernel = device.kernel(include_str!("../../examples/own_kernel/saxpy.ptx"), "saxpy")?;
        let (x, mut y) = (device.upload(&[1f32, 2.0])?, device.zeros::<f32>(2)?);
        // SAFETY: the default streams always exist, and these are the kernel's parameters.
        unsafe {
            device.stream_builder().adopt(CU_STREAM_PER_THREAD, ())?.lend(|loan| {
                let (x, y) = (loan.read(x.as_view())?, loan.write(y.as_view_mut())?);
                loan.launch(&kernel, Grid::linear(1, 2), &[&3f32, &x, &y, &2usize])
            })?;
            let bytes = pitchline::Buffer::from(DynBuffer::from(y));
            let tensor: Dlpack = dlpack::export(bytes, DType::F32, &layout(&[2], &[-1], 1), 1)?;
            let (y, layout) = dlpack::import(device, tensor, 1)?;
            assert_eq!(y.cast::<f32>()?.view(layout)?.to_vec()?, [6.0, 3.0]);
        }
        Ok(())
    }
    crate::failure::sweep("", |device| {
        let result = tour(device);
        // What was dropped in flight lands on another thread.
        eventually(|| fake::ledger().pending == 0);
        result
    });
}
