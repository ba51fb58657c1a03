//! Progress reporting and cancellation.

use crate::Note;

/// Receives the progress of a long computation, and can cancel it.
///
/// Library code never prints. Every method does nothing by default.
pub trait Progress: Sync {
    /// Starts a stage of `step_count` steps, which ends the previous stage.
    fn begin(&self, _stage: &str, _step_count: usize) {}

    /// Records the completion of one step of the current stage.
    ///
    /// # Errors
    /// [`Cancelled`] to stop the computation, which then returns that error.
    fn advance(&self) -> Result<(), Cancelled> {
        Ok(())
    }

    /// Reports an informational message, such as a fallback that was used.
    fn note(&self, _note: Note) {}
}

/// A [`Progress`] that discards all reports and never cancels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Progress for Silent {}

/// The caller cancelled the computation through [`Progress::advance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the job was cancelled")]
pub struct Cancelled;
