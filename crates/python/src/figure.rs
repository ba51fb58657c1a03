//! A finished plot, which is encoded on demand.

use std::path::PathBuf;

use pyo3::prelude::*;
use tissuegraph::io::OutputFile;
use tissuegraph::report::Format;

use crate::error::{Exception, convert_report_error};
use crate::worker::build_pool;

#[pyclass(frozen, module = "tissuegraph._native")]
pub struct Figure(pub tissuegraph::report::Figure);

#[pymethods]
impl Figure {
    fn to_png(&self, py: Python) -> PyResult<Vec<u8>> {
        run_detached(py, || self.0.to_png())
    }

    fn to_svg(&self, py: Python) -> PyResult<String> {
        run_detached(py, || self.0.to_svg())
    }

    fn save(&self, py: Python, path: PathBuf, overwrite: bool) -> PyResult<()> {
        let format = Format::of(&path).map_err(convert_report_error)?;
        let write = || OutputFile::new(path, overwrite, &[])?.write(self.0.encode(format));
        Ok(run_detached(py, write)?.map_err(Exception::from)?)
    }
}

fn run_detached<T: Send>(py: Python, call: impl FnOnce() -> T + Send) -> PyResult<T> {
    let pool = build_pool(None)?;
    Ok(py.detach(|| pool.install(call)))
}
