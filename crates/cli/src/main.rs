//! The `tissuegraph` executable.

#[cfg(unix)]
#[global_allocator]
static ALLOCATOR: tissuegraph_cli::GuardedAllocator = tissuegraph_cli::GuardedAllocator;

fn main() -> std::process::ExitCode {
    tissuegraph_cli::run_command(std::env::args_os()).into()
}
