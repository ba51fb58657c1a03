//! The accuracy and time of any embedder on an annotated section.

use std::fmt;
use std::time::Instant;

use ndarray::Array1;
use serde::Serialize;
use tissuegraph_data::{Context, Dataset, Labels};
use tissuegraph_metrics::Agreement;

use super::{DomainParams, Embedder};
use crate::error::{Error, Result};

/// One row of an accuracy benchmark.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BenchmarkEntry {
    /// The embedder's name.
    pub method: String,
    /// The number of fits.
    pub seed_count: u64,
    /// The mean adjusted Rand index.
    pub mean_ari: f64,
    /// Its sample standard deviation, given several seeds.
    pub ari_sd: Option<f64>,
    /// The mean wall-clock time of a fit.
    pub mean_seconds: f64,
}

impl<E: Embedder> DomainParams<E> {
    /// Fits `section` with the seeds `0..seed_count` and scores each fit against `truth`, which no fit receives.
    ///
    /// # Errors
    /// As [`fit_with`](Self::fit_with), or if `seed_count` is 0 or `truth` annotates no spot.
    pub fn benchmark(
        &self,
        section: &Dataset,
        truth: &Labels,
        seed_count: u64,
        context: &Context,
    ) -> Result<BenchmarkEntry> {
        let start_time = Instant::now();
        let score_seed = |seed| {
            let domains = self.fit_with(section, &context.seed(seed))?;
            Ok(Agreement::between(truth, domains.labels())?.ari)
        };
        let scores: Array1<f64> = (0..seed_count).map(score_seed).collect::<Result<_>>()?;
        Ok(BenchmarkEntry {
            method: self.method.name().into(),
            seed_count,
            mean_ari: scores
                .mean()
                .ok_or_else(|| Error::from_parameter("seed_count", 0, "at least 1"))?,
            ari_sd: (seed_count > 1).then(|| scores.std(1.0)),
            mean_seconds: start_time.elapsed().as_secs_f64() / seed_count as f64,
        })
    }
}

impl fmt::Display for BenchmarkEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { method, seed_count, mean_ari, ari_sd, mean_seconds } = self;
        let spread = ari_sd.map(|sd| format!(" ± {sd:.3}")).unwrap_or_default();
        write!(
            formatter,
            "{method}: ARI {mean_ari:.3}{spread} over {seed_count} seeds, {mean_seconds:.2} s per fit"
        )
    }
}
