//! Atomic output files.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::AnnDataError;
use crate::error::{Result, WithPath, make_write_error};

/// An output that is written atomically: to a temporary file in the same directory, which is then
/// renamed. Create it before a long computation, so that an invalid path fails early.
#[derive(Clone, Debug)]
pub struct OutputFile {
    path: PathBuf,
    resolved_path: PathBuf,
    partial_path: PathBuf,
    force: bool,
}

/// Linux's limit on a chain of symbolic links.
const MAX_LINK_COUNT: usize = 40;

impl tissuegraph_data::Destination for OutputFile {
    type Error = AnnDataError;

    fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)
    }
}

impl OutputFile {
    /// Validates `path` as an output. `force` allows an existing file to be replaced.
    ///
    /// # Errors
    /// [`AnnDataError::OutputIsInput`] if `path` is one of `inputs`, [`AnnDataError::OutputExists`]
    /// if it exists and `force` is unset, or [`AnnDataError::Unwritable`].
    pub fn new(path: impl Into<PathBuf>, force: bool, inputs: &[PathBuf]) -> Result<Self> {
        let path = path.into();
        check_path(&path, force, inputs).with_path(&path)?;
        let resolved_path = resolve_path(&path).with_path(&path)?;
        let partial_path = choose_partial_path(&resolved_path).with_path(&path)?;
        Ok(Self { path, resolved_path, partial_path, force })
    }

    /// Checks that the file's extension does not indicate a format other than `expected`, such as
    /// `"csv"`. An unknown extension is accepted.
    ///
    /// # Errors
    /// [`AnnDataError::ExtensionMismatch`] for the extension of another known format.
    pub fn require_extension(self, expected: &str) -> Result<Self> {
        const KNOWN_EXTENSIONS: [&str; 13] = [
            "csv", "gz", "h5ad", "html", "json", "loom", "pdf", "png", "rds", "svg", "tsv", "xlsx",
            "zarr",
        ];
        let actual = self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if actual != expected && KNOWN_EXTENSIONS.contains(&actual.as_str()) {
            let error = AnnDataError::ExtensionMismatch { expected: expected.into(), actual };
            return Err(error).with_path(&self.path);
        }
        Ok(self)
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The absolute path of the file that is written, with symbolic links resolved. Two outputs
    /// with the same resolved path replace each other.
    pub fn resolved_path(&self) -> &Path {
        &self.resolved_path
    }

    /// The temporary file that exists during a write. A program that handles signals should remove
    /// it before it exits.
    pub fn partial_path(&self) -> &Path {
        &self.partial_path
    }

    /// Writes `bytes` as the whole file.
    ///
    /// # Errors
    /// As [`Self::write_with`].
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(|file| file.write_all(bytes.as_ref()))
    }

    /// Removes the file that this output would replace, if there is one.
    ///
    /// # Errors
    /// [`AnnDataError::Unwritable`] if it cannot be removed.
    pub fn remove(&self) -> Result<()> {
        match self.force && self.path.is_file() {
            true => {
                std::fs::remove_file(&self.path).map_err(make_write_error).with_path(&self.path)
            }
            false => Ok(()),
        }
    }

    /// Writes the file through the buffered writer that `write_content` receives.
    ///
    /// # Errors
    /// [`AnnDataError::Unwritable`] if writing fails, or [`AnnDataError::OutputExists`] if the file
    /// has been created since and `force` is unset. An existing file is then unchanged.
    pub fn write_with(
        &self,
        write_content: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
    ) -> Result<()> {
        self.write_via_path(|path| {
            let mut file = BufWriter::new(File::create(path).map_err(make_write_error)?);
            write_content(&mut file).and_then(|()| file.flush()).map_err(make_write_error)
        })
    }

    /// Calls `write_content` with a temporary path, and renames that file to the output.
    pub(crate) fn write_via_path(
        &self,
        write_content: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let write = || {
            let replaced = self.resolved_path.metadata().ok();
            let partial = self.create_partial(replaced.is_some()).map_err(make_write_error)?;
            write_content(partial.path())?;
            if let Some(replaced) = replaced {
                copy_permissions(&replaced, partial.as_file());
                // Replace the previous output only with one that is synced to disk.
                partial.as_file().sync_all().map_err(make_write_error)?;
            }
            let rename_result = match self.force {
                true => partial.persist(&self.resolved_path),
                false => partial.persist_noclobber(&self.resolved_path),
            };
            rename_result.map(drop).map_err(|persist_error| match persist_error.error.kind() {
                ErrorKind::AlreadyExists => AnnDataError::OutputExists,
                _ => make_write_error(persist_error.error),
            })
        };
        write().with_path(&self.path)
    }

    /// A new output gets the user's umask. A replacement is private until it is complete, since the
    /// file that it replaces may be.
    fn create_partial(&self, is_replacement: bool) -> std::io::Result<NamedTempFile> {
        let mut options = OpenOptions::new();
        if is_replacement {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let file = options.write(true).create_new(true).open(&self.partial_path)?;
        Ok(NamedTempFile::from_parts(file, TempPath::try_from_path(&self.partial_path)?))
    }
}

fn check_path(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<()> {
    if let Ok(existing) = path.canonicalize() {
        if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == existing)) {
            return Err(AnnDataError::OutputIsInput);
        }
        if !existing.is_file() {
            return Err(make_write_error("it is a directory or a device, not a file"));
        }
        if !force {
            return Err(AnnDataError::OutputExists);
        }
    } else if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(make_write_error("the path names a directory, not a file"));
    }
    Ok(())
}

/// Like `canonicalize`, for a file, or a link's target, that need not exist.
fn resolve_path(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path).map_err(make_write_error)?;
    for _ in 0..MAX_LINK_COUNT {
        let (directory, name) = (path.parent().zip(path.file_name()))
            .ok_or_else(|| make_write_error("the path names no file"))?;
        let directory = directory.canonicalize().map_err(|error| make_write_error(error.kind()))?;
        match path.read_link() {
            Ok(target) => path = directory.join(target),
            Err(_) => return Ok(directory.join(name)),
        }
    }
    Err(make_write_error("its symbolic links form a cycle"))
}

/// An unused name beside `resolved_path`. Creating it once proves that the directory is writable.
fn choose_partial_path(resolved_path: &Path) -> Result<PathBuf> {
    let partial = tempfile::Builder::new()
        .prefix(".tissuegraph-")
        .suffix(".partial")
        .tempfile_in(resolved_path.parent().unwrap_or(resolved_path));
    Ok(partial.map_err(|error| make_write_error(error.kind()))?.path().into())
}

/// Copies the owner, group and mode as far as the user's rights and the file system allow.
fn copy_permissions(replaced: &Metadata, file: &File) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(file, None, Some(replaced.gid())).ok();
        fchown(file, Some(replaced.uid()), None).ok();
    }
    file.set_permissions(replaced.permissions()).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_write_keeps_previous_output_and_no_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out.csv");
        OutputFile::new(&path, false, &[]).unwrap().write("old").unwrap();
        let result = OutputFile::new(&path, true, &[]).unwrap().write_with(|file| {
            file.write_all(&[b'x'; 100_000])?;
            Err(ErrorKind::StorageFull.into())
        });
        assert!(matches!(result.unwrap_err().cause(), AnnDataError::Unwritable(_)));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn rejects_invalid_paths_on_construction() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("in.h5ad");
        std::fs::write(&path, "input").unwrap();
        let get_error =
            |path: &Path, force, inputs| OutputFile::new(path, force, inputs).unwrap_err();
        let inputs = [directory.path().join(".").join("in.h5ad")];
        assert!(matches!(get_error(&path, false, &[]).cause(), AnnDataError::OutputExists));
        assert!(matches!(get_error(&path, true, &inputs).cause(), AnnDataError::OutputIsInput));
        assert!(matches!(
            get_error(directory.path(), true, &[]).cause(),
            AnnDataError::Unwritable(_)
        ));
        let missing_parent = directory.path().join("missing/out.h5ad");
        assert!(matches!(
            get_error(&missing_parent, true, &[]).cause(),
            AnnDataError::Unwritable(_)
        ));
    }
}
