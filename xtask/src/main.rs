//! Development tasks: `cargo xtask TASK`.

mod gpu;
mod package;
mod python_package;
mod shell;

use std::process::ExitCode;

const USAGE: &str = "cargo xtask TASK
  gpu-build [nvrtc] [metal] [cuda]   without a GPU: install toolkits and compile those back ends (default: all)
  gpu-test cuda|metal                on a GPU: the oracles, the comparison with the CPU, and the benchmark
  package                            package every crate, then install and use the packages outside the checkout
  python-package                     install the wheel and the git URL into new environments, and run the tutorial";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["gpu-build"] => gpu::build_backends(&["nvrtc", "metal", "cuda"]),
        ["gpu-build", backends @ ..] => gpu::build_backends(backends),
        ["gpu-test", device @ ("cuda" | "metal")] => gpu::run_tests(device),
        ["package"] => package::check_packages(),
        ["python-package"] => python_package::check_installations(),
        _ => Err(USAGE.into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
