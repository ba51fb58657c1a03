//! The output files of the running command.

use std::ffi::{CStr, CString};
use std::path::PathBuf;
use std::sync::OnceLock;

use tissuegraph::io::{IoError, OutputFile};

/// An append-only list, so that a signal handler can traverse it without a lock.
struct Entry {
    output: OutputFile,
    partial_path: CString,
    next: OnceLock<Box<Entry>>,
}

static FIRST_ENTRY: OnceLock<Box<Entry>> = OnceLock::new();

fn iterate_entries() -> impl Iterator<Item = &'static Entry> {
    std::iter::successors(FIRST_ENTRY.get(), |entry| entry.next.get()).map(|entry| &**entry)
}

/// [`OutputFile::new`] for a command: also refuses a file that is another of its outputs, and
/// registers the temporary file for removal if the process is terminated.
pub fn create_output(
    path: impl Into<PathBuf>,
    force: bool,
    inputs: &[PathBuf],
) -> Result<OutputFile, IoError> {
    let output = OutputFile::new(path, force, inputs)?;
    let mut tail = &FIRST_ENTRY;
    for entry in iterate_entries() {
        if entry.output.resolved_path() == output.resolved_path() {
            let (first, second) = (entry.output.path().into(), output.path().into());
            return Err(IoError::DuplicateOutput { first, second });
        }
        tail = &entry.next;
    }
    let partial_path = CString::new(output.partial_path().as_os_str().as_encoded_bytes());
    let partial_path = partial_path.map_err(std::io::Error::from)?;
    let entry = Entry { output: output.clone(), partial_path, next: OnceLock::new() };
    tail.get_or_init(|| Box::new(entry));
    Ok(output)
}

/// The temporary files that may exist. This neither allocates nor blocks.
pub fn list_partial_paths() -> impl Iterator<Item = &'static CStr> {
    iterate_entries().map(|entry| entry.partial_path.as_c_str())
}
