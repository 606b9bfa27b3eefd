//! Prints pitchline's times beside those of the link and the peers, all from one run.

mod gpu;
mod python;
mod raw;
mod table;
mod timer;
#[path = "../../views/mod.rs"]
mod views;

use clap::Parser;
use pitchline::Device;
use table::Table;
use timer::Timer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    /// Only views whose name contains one of these.
    views: Vec<String>,
    /// Only these calls.
    #[arg(long, value_delimiter = ',', value_parser = table::CALLS, default_values = table::CALLS)]
    calls: Vec<String>,
    /// Sleep this many milliseconds before each sample.
    #[arg(long, default_value_t = 0)]
    idle: u64,
    /// Leave out PyTorch and CuPy.
    #[arg(long)]
    no_python: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let wanted = |name: &str| {
        options.views.is_empty() || options.views.iter().any(|part| name.contains(part))
    };
    let cases: Vec<_> = views::all().filter(|case| wanted(&case.name)).collect();
    let mut timer = Timer::new(options.idle);
    let mut table = Table::new(options.calls.clone());

    let device = Device::cuda(0)?;
    println!("{device}; median microseconds; every result verified");
    let peers = gpu::Peers::new(
        cases.iter().map(|case| case.bytes()).max().ok_or("no view has that name")?,
    )?;
    for case in &cases {
        use gpu::measure;
        with_element!(case, measure(&device, &peers, case, &mut timer, &mut table))?;
        device.trim();
    }
    if !options.no_python {
        python::measure(&cases, &options.calls, options.idle, &mut table)?;
    }
    print!("{table}");
    Ok(())
}
