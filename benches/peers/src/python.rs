//! Runs `peers.py` on the same views.

use crate::Result;
use crate::table::Table;
use crate::views::Case;
use std::process::{Command, Stdio};

pub fn measure(cases: &[Case], calls: &[String], idle_ms: u64, table: &mut Table) -> Result<()> {
    let views = cases.iter().map(|case @ Case { name, element, layout }| {
        let (shape, strides, offset) = (layout.shape(), layout.strides(), layout.offset());
        format!("[{name:?}, {element}, {shape:?}, {strides:?}, {offset}, {}]", case.span())
    });
    let output = Command::new("python3")
        .args(["-c", include_str!("../peers.py"), &idle_ms.to_string(), &calls.join(",")])
        .args(views)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("peers.py failed; it needs PyTorch and CuPy, or pass --no-python".into());
    }
    for line in String::from_utf8(output.stdout)?.lines() {
        let [call, view, who, micros] = line.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("peers.py printed {line:?}").into());
        };
        table.add(call, view, who, micros.parse()?);
    }
    Ok(())
}
