//! The seed, device and progress reporter of a computation.

use crate::{DeviceKind, Progress, Seed, Silent};

/// How a computation runs, as opposed to what it computes: its random seed, its device and its progress
/// reporter. Parameter structs hold none of these. The default is seed 0 on the CPU, without progress output.
///
/// ```
/// use tissuegraph_data::{Context, DeviceKind, Seed};
///
/// let context = Context::default().seed(7);
/// assert_eq!((context.seed, context.device), (Seed(7), DeviceKind::Cpu));
/// ```
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The random seed, from which every random stream is derived.
    pub seed: Seed,
    /// The device that trains networks.
    pub device: DeviceKind,
    /// Receives stages and notes, and can cancel the computation.
    pub progress: &'a dyn Progress,
}

impl Context<'_> {
    /// Sets the random seed.
    #[must_use]
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Self { seed: seed.into(), ..self }
    }

    /// Sets the device that trains networks.
    #[must_use]
    pub fn device(self, device: DeviceKind) -> Self {
        Self { device, ..self }
    }

    /// Sets the progress reporter.
    #[must_use]
    pub fn progress(self, progress: &dyn Progress) -> Context<'_> {
        Context { seed: self.seed, device: self.device, progress }
    }
}

impl Default for Context<'_> {
    fn default() -> Self {
        Self { seed: Seed::default(), device: DeviceKind::default(), progress: &Silent }
    }
}

impl std::fmt::Debug for Context<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Context");
        fields.field("seed", &self.seed).field("device", &self.device).finish_non_exhaustive()
    }
}
