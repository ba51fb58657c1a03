//! The conventional keys of a file, which this crate reads even where no run record names them.

/// The column of `obs` with the domains.
pub const DOMAIN: &str = "domain";
/// The data frame of `obsm` with the cell-type proportions.
pub const PROPORTIONS: &str = "proportions";
/// The mapping of `uns` with the run records.
pub const RECORDS: &str = "tissuegraph";
/// The field of a record that lists its outputs and inputs.
pub const MANIFEST: &str = "manifest";

/// The field of a record with the job's name.
pub(crate) const JOB: &str = "job";
/// The field of a record with its [`FitIdentity`](crate::annotations::FitIdentity).
pub(crate) const FIT: &str = "fit";
/// The entry of the records with the study's metadata.
pub(crate) const STUDY: &str = "study";
/// The entry of the records, and the field of each, with the program's version.
pub(crate) const VERSION: &str = "version";
