//! Building and testing the GPU back ends.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{Result, build_command, get_target_path, get_workspace_root, run_command};

const CUDA_SPEC: &str = "cuda-version=13.0";
/// The latest Rust for which conda-forge has the standard library of [`APPLE_TARGET`].
const APPLE_RUST_VERSION: &str = "1.96.0";
const APPLE_TARGET: &str = "aarch64-apple-darwin";

/// Compiles back ends on Linux, without a GPU. The toolkits come from conda-forge through `micromamba`.
pub fn build_backends(backends: &[&str]) -> Result {
    backends.iter().try_for_each(|&backend| match backend {
        "nvrtc" => compile_kernels(),
        "metal" => check_metal(),
        "cuda" => link_cuda(),
        other => Err(format!("unknown back end \"{other}\"; expected nvrtc, metal or cuda").into()),
    })
}

/// Runs the tests and the benchmark on a GPU.
pub fn run_tests(device: &str) -> Result {
    let packages = "--package tissuegraph-gnn-layers --package tissuegraph-models";
    run_command(&mut build_command(
        "cargo",
        &format!("test --release --lib {packages} --features {device}"),
    ))?;
    run_command(&mut build_command(
        "cargo",
        &format!("bench --bench suites -- gpu --device {device}"),
    ))
}

fn install_toolkit(name: &str, packages: &str) -> Result<PathBuf> {
    let prefix = get_target_path("toolkits").join(name);
    let stamp_path = prefix.join("installed");
    if std::fs::read_to_string(&stamp_path).ok().as_deref() != Some(packages) {
        run_command(
            build_command(
                "micromamba",
                &format!("create --yes --quiet --channel conda-forge {packages} --prefix"),
            )
            .arg(&prefix),
        )?;
        std::fs::write(stamp_path, packages)?;
    }
    Ok(prefix)
}

/// Compiles the kernels with NVRTC, as the `cuda` feature does at run time.
fn compile_kernels() -> Result {
    let prefix = install_toolkit("nvrtc", &format!("{CUDA_SPEC} cuda-nvrtc-dev"))?;
    let (target_directory, program) =
        (prefix.join("targets/x86_64-linux"), prefix.join("compile-kernels"));
    let format_flag = |flag: &str, directory: &str| {
        format!("{flag}{}", target_directory.join(directory).display())
    };
    let flags = [
        format_flag("-I", "include"),
        format_flag("-L", "lib"),
        format_flag("-Wl,-rpath,", "lib"),
        "-lnvrtc".into(),
    ];
    run_command(build_command("cc", "xtask/nvrtc.c -o").arg(&program).args(flags))?;
    let kernels = get_workspace_root().join("crates/gnn-layers/kernels");
    let source = prefix.join("kernels.cu");
    std::fs::write(
        &source,
        [std::fs::read(kernels.join("cuda.h"))?, std::fs::read(kernels.join("bodies.h"))?].concat(),
    )?;
    run_command(Command::new(program).stdin(std::fs::File::open(source)?))
}

/// Type-checks the `metal` feature for Apple silicon.
fn check_metal() -> Result {
    // A standard library works only with the compiler that built it, so both come from conda-forge.
    let tools = install_toolkit(
        "apple",
        &format!("rust={APPLE_RUST_VERSION} rust-std-{APPLE_TARGET}={APPLE_RUST_VERSION}"),
    )?
    .join("bin");
    let package = "--package tissuegraph-gnn-layers --features metal";
    let check = format!("check --ignore-rust-version {package} --target {APPLE_TARGET}");
    run_command(
        build_command(tools.join("cargo"), &check)
            .env("RUSTC", tools.join("rustc"))
            .env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc")
            .env("CARGO_TARGET_DIR", get_target_path("apple")),
    )
}

/// Builds and links the command with the `cuda` feature.
fn link_cuda() -> Result {
    let libraries =
        "cuda-nvcc cuda-nvrtc-dev cuda-cudart-dev cuda-driver-dev libcublas-dev libcurand-dev";
    let prefix = install_toolkit("cuda", &format!("{CUDA_SPEC} {libraries}"))?;
    let target_directory = prefix.join("targets/x86_64-linux");
    let prepend_paths = |variable: &str, directories: &[&Path]| {
        let existing = std::env::var_os(variable).unwrap_or_default();
        std::env::join_paths(
            directories.iter().map(PathBuf::from).chain(std::env::split_paths(&existing)),
        )
    };
    run_command(
        build_command("cargo", "build --release --package tissuegraph-cli --features cuda")
            .env("CUDA_COMPUTE_CAP", "90")
            .env("CUDA_ROOT", &target_directory)
            // candle's own kernels take half an hour to optimise, and this build never runs them.
            .env("NVCC_APPEND_FLAGS", "--Ofast-compile=max")
            .env("PATH", prepend_paths("PATH", &[&prefix.join("bin"), &prefix.join("nvvm/bin")])?)
            // The stub libraries replace the driver at link time.
            .env(
                "LIBRARY_PATH",
                prepend_paths(
                    "LIBRARY_PATH",
                    &[&target_directory.join("lib"), &target_directory.join("lib/stubs")],
                )?,
            )
            // A separate target directory keeps the CPU build in `target/release` intact.
            .env("CARGO_TARGET_DIR", get_target_path("cuda"))
            .env("CARGO_BUILD_BUILD_DIR", get_target_path("")),
    )
}
