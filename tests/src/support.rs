//! Reading studies and scoring their domains.

use std::path::PathBuf;

use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::metrics::Agreement;
use tissuegraph::workflows::domains::BatchKey;
use tissuegraph::{Dataset, Domains};

pub fn open_study(paths: &[PathBuf]) -> Study {
    Study::open(paths, &ReadOptions::default(), Needs::SPATIAL).unwrap()
}

/// The paths of these `.h5ad` files of the public data.
pub fn list_public_paths(names: &[&str]) -> Vec<PathBuf> {
    names
        .iter()
        .map(|name| tissuegraph_fixtures::get_public_data_path(&format!("{name}.h5ad")))
        .collect()
}

/// The default domains, as many as the column `label` has.
pub fn find_domains(section: &Dataset, batch_key: BatchKey) -> Domains {
    let count = section
        .spots()
        .labels("label")
        .unwrap()
        .into_owned()
        .remove_unused_categories()
        .names()
        .len();
    Domains::params().count(count).batch_key(batch_key).fit(section).unwrap()
}

/// The ARI against the column `label`.
pub fn score_domains<M>(section: &Dataset, domains: &Domains<M>) -> f64 {
    Agreement::between(&section.spots().labels("label").unwrap(), domains.labels()).unwrap().ari
}
