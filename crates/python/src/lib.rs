//! `tissuegraph._native`: converts Python values, calls the library, and converts the results back.
//!
//! Names, defaults' documentation and type hints are in `python/tissuegraph`. A request is JSON, and its data are trees
//! of elements in the forms that `_encode.py` describes.

mod array_calls;
mod calls;
mod changes;
mod error;
mod figure;
mod from_python;
mod numpy_source;
mod request;
mod to_python;
mod worker;

use pyo3::prelude::*;

#[cfg(unix)]
#[global_allocator]
static ALLOCATOR: tissuegraph_cli::GuardedAllocator = tissuegraph_cli::GuardedAllocator;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use pyo3::types::{PyDict, PyList};

    #[pymodule_export]
    use crate::figure::Figure;
    use crate::from_python::extract_dict;
    use crate::request::Request;
    use crate::to_python::Converter;
    use crate::worker;

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "the name is Python's convention")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command in this process, and returns its exit status. It installs the command's signal handlers.
    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| tissuegraph_cli::run_command(arguments))
    }

    /// The demo's section, as the bytes of an `.h5ad` file.
    #[pyfunction]
    fn get_demo_section() -> &'static [u8] {
        tissuegraph_cli::DEMO_SECTION
    }

    /// Runs one call without the GIL. The library's notes are appended to `notes`, also if it fails.
    #[pyfunction]
    fn run_request<'py>(
        request: &str,
        trees: Vec<Bound<'py, PyDict>>,
        report_progress: &Bound<'py, PyAny>,
        notes: &Bound<'py, PyList>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let request = Request::parse(request)?;
        let trees = trees.iter().map(extract_dict).collect::<PyResult<_>>()?;
        let pool = worker::build_pool(request.thread_count)?;
        let output = worker::run_interruptibly(&pool, report_progress, notes, move |progress| {
            request.run(trees, progress)
        })?;
        Converter { py: notes.py(), pool: &pool }.convert_output(output)
    }
}
