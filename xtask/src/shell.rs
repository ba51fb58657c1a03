//! Subprocess helpers.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The root directory of the workspace.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// The path of `name` in Cargo's target directory.
pub fn get_target_path(name: &str) -> PathBuf {
    get_workspace_root()
        .join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
        .join(name)
}

/// A command with whitespace-separated `arguments` that runs in the workspace root.
pub fn build_command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(get_workspace_root());
    command
}

/// Runs `command`, and returns an error if it cannot start or exits with a non-zero status.
pub fn run_command(command: &mut Command) -> Result {
    let arguments: Vec<_> = [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(OsStr::to_string_lossy)
        .collect();
    let command_line = arguments.join(" ");
    eprintln!("$ {command_line}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{command_line}` failed: {status}").into()),
        Err(error) => {
            Err(format!("`{command_line}` cannot start ({error}); is the program installed?")
                .into())
        }
    }
}
