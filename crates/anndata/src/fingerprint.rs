//! Detects that an input file was modified after it was opened.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::AnnDataError;
use crate::error::{Result, WithPath};

/// The size and modification time of a file. Arrays are read lazily, possibly hours after their
/// metadata, so every read ends with [`Self::verify`].
#[derive(Clone, Debug)]
pub struct Fingerprint {
    path: PathBuf,
    version: (u64, Option<SystemTime>),
}

fn read_version(path: &Path) -> std::io::Result<(u64, Option<SystemTime>)> {
    path.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

impl Fingerprint {
    /// Records the current size and modification time of the file at `path`.
    ///
    /// # Errors
    /// [`AnnDataError::System`] if its metadata cannot be read.
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), version: read_version(path)? })
    }

    /// The path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns `result`, the outcome of reading the file, unless the file was modified.
    ///
    /// # Errors
    /// [`AnnDataError::InputModified`], which takes precedence over an error in `result`, since it
    /// is the cause.
    pub fn verify<T, E: From<AnnDataError>>(&self, result: Result<T, E>) -> Result<T, E> {
        let is_unchanged = match read_version(&self.path) {
            Ok(version) => version == self.version,
            // An open file stays readable after it is moved or unlinked.
            Err(error) => error.kind() != ErrorKind::NotFound || result.is_ok(),
        };
        match is_unchanged {
            true => result,
            false => Ok(Err(AnnDataError::InputModified).with_path(&self.path)?),
        }
    }

    /// As [`Self::verify`], and adds the file's path to any error.
    pub(crate) fn verify_with_path<T>(&self, result: Result<T>) -> Result<T> {
        self.verify(result).with_path(&self.path)
    }
}
