//! Speeds, as shares of the link's.

use crate::sample::Sample;
use crate::{Result, report};
use pitchline::{DType, Device, Layout, Plan, View, ViewMut};
use serde_json::{Value, json};
use std::str::FromStr;
use std::time::{Duration, Instant};

const SIZES: [usize; 4] = [4 << 10, 256 << 10, 4 << 20, 64 << 20];
/// A copy is repeated this often, and for this long.
const RUNS: (usize, Duration) = (5, Duration::from_millis(20));

#[derive(clap::Args)]
pub struct Options {
    /// The length of each axis, such as 2160,3840,3.
    #[arg(long)]
    shape: Option<List<usize>>,
    /// The step along each axis, in elements. By default, dense and row-major.
    #[arg(long, requires = "shape", allow_hyphen_values = true)]
    strides: Option<List<isize>>,
    /// The element type, such as u8, bf16 or float32.
    #[arg(long, requires = "shape", default_value = "f32")]
    dtype: DType,
}

/// Numbers as people write a shape: `2,3`, `2x3` or `(2, 3)`.
#[derive(Clone)]
struct List<T>(Vec<T>);

impl<T: FromStr> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let items = text.split(|it| " ,xX()[]".contains(it)).filter(|item| !item.is_empty());
        let number = |item: &str| {
            item.parse().map_err(|_| format!("{item:?} is not a number that fits here"))
        };
        items.map(number).collect::<std::result::Result<_, _>>().map(Self)
    }
}

pub fn run(device: &Device, options: &Options) -> Result<Value> {
    let mut samples = Vec::new();
    if let Some(List(shape)) = &options.shape {
        let dense = Layout::dense(shape)?;
        if dense.is_empty() {
            return Err("the shape has no elements, so there is nothing to time".into());
        }
        let strides = options.strides.as_ref().map_or(dense.strides(), |List(strides)| strides);
        samples.push(Sample::new("yours", shape, strides, options.dtype.size())?);
    } else {
        SIZES
            .into_iter()
            .try_for_each(|bytes| Sample::usual(bytes).map(|more| samples.extend(more)))?;
    }
    device.warm_up()?;
    let (bar, mut rows) = (report::progress(samples.len()), Vec::new());
    bar.wrap_iter(samples.iter()).try_for_each(|sample| measure(device, sample, &mut rows))?;
    let mut report = report::about(device);
    report["copies"] = rows.into();
    Ok(report)
}

/// The link is a dense copy of as many bytes, the same way, with pinned memory.
fn measure(device: &Device, sample: &Sample, rows: &mut Vec<Value>) -> Result<()> {
    let (bytes, layout) = (sample.layout.len(), || sample.layout.clone());
    let (mut dense, mut pinned) = (device.zeros::<u8>(bytes)?, device.pinned(bytes)?);
    let mut buffer = device.zeros(sample.layout.reach().end as usize)?;
    let (data, mut slice) = (sample.data(0)?, pinned.to_vec());
    buffer.write(&data)?;
    let (down, up) = (time(|| dense.read_into(&mut pinned))?, time(|| dense.write(&pinned))?);
    let mut row = |call: &str, plan: Plan, link: f64, seconds: f64| {
        rows.push(json!({
            "layout": sample.name,
            "bytes": bytes,
            "call": call,
            "gb_per_s": (bytes as f64 / seconds / 1e7).round() / 100.0,
            "percent_of_link": (100.0 * link / seconds).round() as u64,
            "plan": plan.stages(),
        }));
    };
    for (read, write, host) in [
        ("read, pinned", "write, pinned", &mut *pinned),
        ("read, slice", "write, slice", &mut slice),
    ] {
        let view = buffer.view(layout())?;
        row(read, ViewMut::from_slice(host)?.plan(&view)?, down, time(|| view.read_into(host))?);
        let mut right = sample.gives(&data, host);
        buffer.zero()?;
        // A layout that repeats elements is only read.
        if let Ok(mut view) = buffer.view_mut(layout()) {
            row(write, view.plan(&View::from_slice(host)?)?, up, time(|| view.write(host))?);
            right &= sample.gives(&buffer.to_vec()?, host);
        }
        buffer.write(&data)?;
        if !right {
            return Err(format!(
                "a copy of {} gave wrong bytes; run `pitchline check`",
                sample.name
            )
            .into());
        }
    }
    Ok(())
}

/// The median, in seconds.
fn time(mut copy: impl FnMut() -> pitchline::Result<()>) -> Result<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < RUNS.0 || start.elapsed() < RUNS.1 {
        let start = Instant::now();
        copy()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}
