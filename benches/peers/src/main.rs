//! Prints pitchline's times beside those of the link and the peers, all from one run.

mod allocation;
mod c;
mod contexts;
mod cpu;
mod crowd;
mod gpu;
mod pieces;
mod python;
mod random;
mod raw;
mod streams;
mod table;
mod timer;
mod verify;
#[path = "../../views/mod.rs"]
mod views;
mod wgpu;

use clap::Parser;
use pitchline::{Device, Layout, Pod, Stream, View, ViewMut};
use std::process::ExitCode;
use table::Table;
use timer::Timer;
use views::Case;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    /// Only views whose name contains one of these.
    views: Vec<String>,
    /// Take this many random views in place of the named ones.
    #[arg(long)]
    random: Option<usize>,
    /// The seed of the first of those.
    #[arg(long, default_value_t = 0, requires = "random")]
    seed: u64,
    /// Only these calls.
    #[arg(long, value_delimiter = ',', value_parser = table::CALLS, default_values = table::CALLS)]
    calls: Vec<String>,
    /// Sleep this many milliseconds before each sample.
    #[arg(long, default_value_t = 0)]
    idle: u64,
    /// Time `read_into` on the CPU device instead.
    #[arg(long)]
    cpu: bool,
    /// Time this many threads that copy dense slices at once instead.
    #[arg(long, conflicts_with = "cpu")]
    callers: Option<usize>,
    /// Time batches, allocation and streams instead.
    #[arg(long, conflicts_with_all = ["cpu", "callers"])]
    streams: bool,
    /// Time copies between two contexts of the GPU instead.
    #[arg(long, conflicts_with_all = ["cpu", "callers", "streams"])]
    contexts: bool,
    /// Time the C interface in this shared library too.
    #[arg(long, conflicts_with_all = ["callers", "streams", "contexts"])]
    library: Option<String>,
    /// Time what that interface adds to a call instead, and on a GPU its Python binding.
    #[arg(long, requires = "library")]
    embedded: bool,
    /// Time the first wgpu adapter beside wgpu's usual idiom instead.
    #[arg(long, conflicts_with_all = ["cpu", "callers", "streams", "contexts", "library"])]
    wgpu: bool,
    /// Leave out PyTorch and CuPy.
    #[arg(long)]
    no_python: bool,
}

/// `read_into` on a stream, with its wait.
fn read_on<T: Pod>(stream: &Stream, src: &View<'_, T>, out: &mut [u8]) {
    let layout = Layout::dense(&[out.len() / size_of::<T>()]).unwrap();
    // SAFETY: the slice is borrowed until the copy is done.
    let mut dst = unsafe { ViewMut::from_raw(out.as_mut_ptr().cast(), layout) }.unwrap();
    stream.copy(&mut dst, src).unwrap().wait().unwrap();
}

/// The same for `write`.
fn write_on<T: Pod>(stream: &Stream, dst: &mut ViewMut<'_, T>, data: &[u8]) {
    let layout = Layout::dense(&[data.len() / size_of::<T>()]).unwrap();
    // SAFETY: the slice is borrowed until the copy is done.
    let src = unsafe { View::from_raw(data.as_ptr().cast(), layout) }.unwrap();
    stream.copy(dst, &src).unwrap().wait().unwrap();
}

/// Adds a copy's estimate, as a multiple of its time.
fn estimate<T: Pod>(
    name: &str,
    case: &Case,
    src: &View<'_, T>,
    dst: &mut ViewMut<'_, T>,
    timer: &mut Timer,
    table: &mut Table,
) -> Result<()> {
    let estimate = dst.plan(src)?.estimate()?.as_secs_f64() * 1e6;
    let measured = timer.race(0, &mut [("", &mut |_| dst.copy_from(src).unwrap())])[0].1;
    table.add("estimate", &case.name, name, estimate / measured);
    Ok(())
}

fn main() -> ExitCode {
    let options = Options::parse();
    let mut table = Table::new(options.calls.clone());
    // A failure late in a long run still shows what came before it.
    let outcome = run(&options, &mut table);
    print!("{table}");
    if options.random.is_some() {
        print!("{}", table.distribution());
    }
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options, table: &mut Table) -> Result<()> {
    let wanted = |name: &str| {
        options.views.is_empty() || options.views.iter().any(|part| name.contains(part))
    };
    let mut cases: Vec<_> = match options.random {
        Some(count) => random::cases(options.seed, options.cpu).take(count).collect(),
        None => views::all().collect(),
    };
    cases.retain(|case| wanted(&case.name));
    let most = cases.iter().map(|case| case.bytes()).max().ok_or("no view has that name")?;
    let mut timer =
        Timer::new(options.idle, if options.random.is_some() && !options.cpu { 5 } else { 15 });

    let device = Device::builder().named(if options.cpu {
        "cpu"
    } else if options.wgpu {
        "wgpu:0"
    } else {
        "cuda:0"
    })?;
    let cores = std::thread::available_parallelism()?.get();
    println!("{device}, {cores} cores; median microseconds; every result verified");
    let interface = options.library.as_deref().map(c::Interface::load).transpose()?;
    if let Some((library, interface)) =
        options.library.as_ref().zip(interface.as_ref()).filter(|_| options.embedded)
    {
        for case in &cases {
            use c::measure;
            with_element!(case, measure(&device, interface, case, &mut timer, table))?;
        }
        if !options.cpu && !options.no_python {
            let calls = ["from Python", "import", "export"].map(String::from);
            python::measure(&cases, &calls, &timer, library, table)?;
        }
    } else if options.wgpu {
        for case in &cases {
            use wgpu::measure;
            with_element!(case, measure(&device, case, &mut timer, table))?;
            device.trim();
        }
    } else if options.cpu {
        let pool = threadteam::Pool::builder().threads(cores).build()?;
        for case in &cases {
            use cpu::measurer;
            let measure = with_element!(case, measurer(case.layout.shape().len()));
            measure(&device, &pool, interface.as_ref(), case, &mut timer, table)?;
        }
    } else if options.streams {
        let context = cudarc::driver::CudaContext::new(0)?;
        pieces::measure(&device, &mut timer, table)?;
        allocation::measure(&device, &context, table)?;
        streams::measure(&device, &mut timer, table)?;
        if !options.no_python {
            python::run(include_str!("../pieces.py"), [], table)?;
        }
    } else if options.contexts {
        let (other, peers) = (contexts::open()?, gpu::Peers::new(most)?);
        println!("peer access: {}", other.can_reach(&device)?);
        for case in &cases {
            use contexts::measure;
            with_element!(case, measure([&device, &other], &peers.raw, case, &mut timer, table))?;
        }
    } else if let Some(callers) = options.callers {
        for case in cases.iter().filter(|case| case.is_dense()) {
            crowd::measure(&device, callers, case, table)?;
        }
    } else {
        let peers = gpu::Peers::new(most)?;
        for case in &cases {
            use gpu::measure;
            with_element!(
                case,
                measure(&device, &peers, interface.as_ref(), case, &mut timer, table)
            )?;
            device.trim();
        }
        if !options.no_python {
            python::measure(&cases, &options.calls, &timer, "", table)?;
        }
    }
    Ok(())
}
