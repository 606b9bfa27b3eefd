//! Runs the Python peers.

use crate::Result;
use crate::table::Table;
use crate::timer::{ROUNDS, Timer};
use crate::views::Case;
use std::process::{Command, Stdio};

/// `library` is the C interface, if the calls need it.
pub fn measure(
    cases: &[Case],
    calls: &[String],
    timer: &Timer,
    library: &str,
    table: &mut Table,
) -> Result<()> {
    let seconds = |time: std::time::Duration| time.as_secs_f64().to_string();
    let views = cases.iter().map(|case @ Case { name, element, layout }| {
        let (shape, strides, offset) = (layout.shape(), layout.strides(), layout.offset());
        format!("[{name:?}, {element}, {shape:?}, {strides:?}, {offset}, {}]", case.span())
    });
    run(
        include_str!("../peers.py"),
        [
            seconds(timer.idle),
            seconds(timer.round * ROUNDS as u32),
            calls.join(","),
            library.into(),
        ]
        .into_iter()
        .chain(views),
        table,
    )
}

/// The script prints a line of call, view, peer and microseconds for each time.
pub fn run(
    script: &str,
    arguments: impl IntoIterator<Item = String>,
    table: &mut Table,
) -> Result<()> {
    let output = Command::new("python3")
        .args(["-c", script])
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()?;
    for line in String::from_utf8(output.stdout)?.lines() {
        let [call, view, who, micros] = line.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("Python printed {line:?}").into());
        };
        table.add(call, view, who, micros.parse()?);
    }
    if !output.status.success() {
        return Err(
            "the Python peers failed; they need PyTorch and CuPy, or pass --no-python".into()
        );
    }
    Ok(())
}
