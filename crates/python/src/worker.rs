//! Runs a call on a thread pool, while the calling thread shows progress and handles signals.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use rayon::ThreadPool;
use tissuegraph::data::{Cancelled, Note, Progress};

use crate::error::{Result, append_hint};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct SharedProgress {
    state: Mutex<ProgressState>,
    is_cancelled: AtomicBool,
}

#[derive(Default)]
struct ProgressState {
    /// The name of the stage, its finished steps and its number of steps.
    stage: Option<(String, usize, usize)>,
    notes: Vec<Note>,
}

impl SharedProgress {
    fn lock_state(&self) -> MutexGuard<'_, ProgressState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for SharedProgress {
    fn begin(&self, stage: &str, step_count: usize) {
        self.lock_state().stage = Some((stage.into(), 0, step_count));
    }

    fn advance(&self) -> Result<(), Cancelled> {
        if let Some((_, step, _)) = &mut self.lock_state().stage {
            *step += 1;
        }
        if self.is_cancelled.load(Ordering::Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    fn note(&self, note: Note) {
        self.lock_state().notes.push(note);
    }
}

/// A pool for one call. rayon's global pool would hang in a process that `multiprocessing` forks.
pub fn build_pool(thread_count: Option<NonZero<u16>>) -> PyResult<ThreadPool> {
    tissuegraph_cli::build_thread_pool(thread_count).map_err(|error| {
        PyOSError::new_err(format!("cannot start the worker threads ({error}); lower n_jobs"))
    })
}

/// Runs `call` on `pool` and waits without the GIL. An exception from a signal handler or from `report_progress` cancels
/// the call, and is raised once the call has stopped reading the borrowed arrays.
pub fn run_interruptibly<T: Send + 'static>(
    pool: &ThreadPool,
    report_progress: &Bound<PyAny>,
    notes: &Bound<PyList>,
    call: impl FnOnce(&dyn Progress) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (py, progress) = (notes.py(), Arc::new(SharedProgress::default()));
    let (sender, mut receiver) = mpsc::channel();
    let worker_progress = Arc::clone(&progress);
    pool.spawn(move || {
        drop(sender.send(catch_unwind(AssertUnwindSafe(|| call(&*worker_progress)))))
    });

    let mut interruption = Ok(());
    let outcome = loop {
        let receiver = &mut receiver;
        let outcome = py.detach(move || receiver.recv_timeout(POLL_INTERVAL).ok());
        let stage = progress.lock_state().stage.clone().filter(|_| outcome.is_none());
        interruption = (interruption.and_then(|()| py.check_signals())).and_then(|()| {
            stage.into_iter().try_for_each(|stage| report_progress.call1(stage).map(drop))
        });
        progress.is_cancelled.store(interruption.is_err(), Ordering::Relaxed);
        if let Some(outcome) = outcome {
            break outcome.unwrap_or_else(|panic| resume_unwind(panic));
        }
    };
    interruption?;
    for note in std::mem::take(&mut progress.lock_state().notes) {
        notes.append(append_hint(note.message, note.hint))?;
    }
    Ok(outcome?)
}
