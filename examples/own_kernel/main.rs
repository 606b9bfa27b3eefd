//! Runs a kernel of its own on a GPU, and a plain loop on the CPU, from one binary.

use pitchline::{Device, Grid};

const LEN: usize = 1 << 20;
const THREADS: u32 = 256;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto();
    let ramp: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let (a, x, mut y) = (2.0f32, device.upload(&ramp)?, device.upload(&ramp)?);

    if device.is_cpu() {
        y.as_mut_slice()?.iter_mut().zip(x.as_slice()?).for_each(|(y, x)| *y += a * x);
    } else {
        let kernel = device.kernel(include_str!("saxpy.ptx"), "saxpy")?;
        let grid = Grid::linear((LEN as u32).div_ceil(THREADS), THREADS);
        device.stream()?.lend(|loan| {
            let (x, y) = (loan.read(x.as_view())?, loan.write(y.as_view_mut())?);
            // SAFETY: these are the kernel's parameters. It reads `x`, and writes `y`.
            unsafe { loan.launch(&kernel, grid, &[&a, &x, &y, &LEN]) }
        })?;
    }

    // The read follows the kernel by itself.
    if !y.read()?.iter().zip(&ramp).all(|(&y, x)| y == 3.0 * x) {
        return Err("an element came back wrong".into());
    }
    println!("{device}: y += {a} * x over {LEN} elements, every one checked");
    Ok(())
}
