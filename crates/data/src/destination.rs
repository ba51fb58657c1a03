//! The target of a write, for crates that know no file system policy.

/// Receives the whole contents of a file. `OutputFile` implements it with an atomic write.
pub trait Destination {
    /// Why a write failed.
    type Error: std::error::Error + Send + Sync + 'static;

    /// Stores `bytes` as the whole contents.
    ///
    /// # Errors
    /// If they cannot be stored.
    fn write_bytes(&self, bytes: &[u8]) -> Result<(), Self::Error>;
}
