//! The Python environments of the peers.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::process::measure;

const PYTHON_VERSION: &str = include_str!("../../.python-version");

/// Returns the interpreter of an environment in `directory`, which is rebuilt when the interpreter or
/// `installs` change.
///
/// Each entry of `installs` is the arguments of one `pip install`. A first entry `python=3.N` selects an
/// older interpreter for a peer that needs one, which `micromamba` installs from conda-forge.
pub fn prepare_environment(directory: &Path, installs: &[&str]) -> anyhow::Result<PathBuf> {
    let (interpreter, mut create, installs) = match installs {
        [python, rest @ ..] if python.starts_with("python=") => {
            let mut create = Command::new("micromamba");
            create.args(["create", "--yes", "--quiet", "--channel", "conda-forge"]);
            create.args([python, "pip", "--prefix"]);
            (python.to_string(), create, rest)
        }
        _ => {
            let mut create = Command::new(format!("python{}", PYTHON_VERSION.trim()));
            let version = Command::new(create.get_program()).arg("-VV").output();
            let version = version.with_context(|| format!("cannot start {create:?}"))?.stdout;
            create.args(["-m", "venv"]);
            (String::from_utf8(version)?, create, installs)
        }
    };
    let (python, stamp_path) = (directory.join("bin/python"), directory.join("receipt"));
    let stamp = format!("{interpreter}\n{}", installs.join("\n"));
    if std::fs::read_to_string(&stamp_path).is_ok_and(|stored| stored == stamp) {
        return Ok(python);
    }
    if directory.exists() {
        std::fs::remove_dir_all(directory)?;
    }
    measure(create.arg(directory))?;
    for install in installs {
        let pip = ["-m", "pip", "install", "--quiet"];
        measure(Command::new(&python).args(pip).args(install.split_whitespace()))?;
    }
    std::fs::write(stamp_path, stamp)?;
    Ok(python)
}
