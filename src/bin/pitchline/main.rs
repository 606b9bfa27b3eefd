//! Tells what pitchline finds on this machine, whether its copies are right, and how fast they are.

mod bench;
mod check;
mod info;
mod report;
mod sample;

use clap::{Parser, Subcommand};
use pitchline::Device;
use std::io::Write;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Diagnoses transfers between host and GPU.
#[derive(Parser)]
#[command(name = "pitchline", version)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// cpu, cuda, cuda:N, wgpu, wgpu:N or auto. By default, PITCHLINE_DEVICE or else auto.
    #[arg(long, global = true)]
    device: Option<String>,
    /// Print JSON.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show the driver libraries and devices, and why a GPU is not used.
    Info,
    /// Verify copies over every route. A wrong byte makes it fail.
    Check,
    /// Time copies by size and layout, or in a layout of yours.
    Bench(bench::Options),
}

fn run(options: Options) -> Result<bool> {
    let builder = Device::builder();
    let device = options.device.map_or_else(|| Ok(builder.auto()), |name| builder.named(&name))?;
    let report = match options.command {
        Command::Info => info::run(&device),
        Command::Check => check::run(&device)?,
        Command::Bench(options) => bench::run(&device, &options)?,
    };
    let text = if options.json { format!("{report:#}\n") } else { report::text(&report) };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(report["passed"] != false)
}

fn main() -> ExitCode {
    let passed = run(Options::parse()).inspect_err(|error| eprintln!("pitchline: {error}"));
    if passed.unwrap_or(false) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
