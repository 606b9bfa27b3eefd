//! A kernel that cudarc loads and launches on its own stream, on pitchline's buffers.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use pitchline::Device;

const LEN: usize = 1 << 24;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let module =
        context.load_module(include_str!("../../../examples/own_kernel/saxpy.ptx").into())?;
    let (saxpy, theirs) = (module.load_function("saxpy")?, context.new_stream()?);
    // SAFETY: each owner keeps its handle alive.
    let (device, stream) = unsafe {
        let device = Device::builder().context(context.cu_ctx().cast(), context.clone())?;
        let stream = device.stream_builder().adopt(theirs.cu_stream().cast(), theirs.clone())?;
        (device, stream)
    };

    let (mut x, mut y) = (device.zeros::<f32>(LEN)?, device.upload(&vec![1f32; LEN])?);
    device.stream()?.write(&mut x.as_view_mut(), vec![3.0; LEN])?;
    stream.lend(|loan| {
        let (x, y) = (loan.read(x.as_view())? as u64, loan.write(y.as_view_mut())? as u64);
        let config = LaunchConfig::for_num_elems(LEN as u32);
        // SAFETY: these are the kernel's parameters. It reads `x`, and writes `y`.
        Ok(unsafe {
            theirs.launch_builder(&saxpy).arg(&2f32).arg(&x).arg(&y).arg(&LEN).launch(config)
        })
    })??;

    if y.read()?.iter().any(|&y| y != 7.0) {
        return Err("an element came back wrong".into());
    }
    println!("{device}: cudarc's kernel ran in order, every element checked");
    Ok(())
}
