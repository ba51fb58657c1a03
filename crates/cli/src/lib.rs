//! The `tissuegraph` command: parses arguments, calls the library and prints.
//!
//! It is a library so that the Python package can install the same command.

mod allocator;
mod commands;
mod console;
mod hints;
mod input;
#[cfg(unix)]
mod memory_guard;
mod options;
mod outputs;
#[cfg(unix)]
mod termination;

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZero;

use anyhow::Context;
use clap::Parser;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::commands::Command;
use crate::console::Console;
#[cfg(unix)]
pub use crate::memory_guard::GuardedAllocator;

/// Tissue domains, shared domains across sections, and cell types in spots.
#[derive(Parser)]
#[command(
    name = "tissuegraph",
    version,
    after_help = "Try it on a real section:\n  tissuegraph demo"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The number of threads; results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<NonZero<u16>>,
    /// Print no progress, notes or summary
    #[arg(short, long, global = true, help_heading = "General")]
    quiet: bool,
    /// Print the summary as one JSON object
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
}

/// The section of `tissuegraph demo`, as the bytes of an `.h5ad` file.
pub const DEMO_SECTION: &[u8] = include_bytes!("../sample/dlpfc_151673.h5ad");

/// A pool with `thread_count` threads, or one for each core, and with stacks that suit every job.
///
/// # Errors
/// If the threads cannot be started.
pub fn build_thread_pool(
    thread_count: Option<NonZero<u16>>,
) -> Result<ThreadPool, ThreadPoolBuildError> {
    let thread_count = thread_count.map_or(0, |count| count.get().into());
    ThreadPoolBuilder::new().num_threads(thread_count).stack_size(8 << 20).build()
}

/// Runs the command with `arguments`, of which the first is the program's name, and returns its exit status. It configures
/// the process's allocator and signals, and exits the process on a usage error, so call it once, from `main`.
pub fn run_command(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    allocator::return_freed_memory();
    #[cfg(unix)]
    {
        termination::install_signal_handlers();
        memory_guard::enable_guard();
    }
    let cli = Cli::parse_from(arguments);
    let console = Console::new(cli.quiet, cli.json);
    let outcome = build_thread_pool(cli.threads)
        .context("cannot start the worker threads; lower --threads or raise the memory limit")
        .and_then(|pool| pool.install(|| cli.command.run(&console)));
    console.clear_progress();
    let Err(error) = outcome else { return 0 };
    // `eprintln!` would panic on a closed pipe.
    writeln!(std::io::stderr(), "error: {}", hints::format_error(&error)).ok();
    if hints::is_usage_error(&error) { 2 } else { 1 }
}
