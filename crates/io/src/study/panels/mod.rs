//! The genes that each sample measured: inferred once, stored in the file, and read by later jobs.

mod inference;
mod measured;

use tissuegraph_anndata::{AnnData, Array, DataFrame, Dict};
use tissuegraph_data::ndarray::{Array2, Axis, Zip};
use tissuegraph_data::{Labels, SparseMatrix};

use self::inference::Detections;
pub use self::measured::MeasuredGenes;
use crate::MissingGenes;
use crate::conventions::features::SHARED;
use crate::conventions::{StoredPanels, StudyMetadataExt};

/// The default key of `varm` for the panels.
const MEASURED_KEY: &str = "measured";

/// Samples × genes: whether the sample measured the gene. `is_absent` marks, for a stack, the genes that a
/// sample's input did not list.
pub fn infer_measured(
    matrix: &SparseMatrix,
    samples: &Labels,
    is_absent: Option<&Array2<bool>>,
    policy: Option<MissingGenes>,
) -> Array2<bool> {
    let mut is_unmeasured = Array2::from_elem((samples.names().len(), matrix.cols()), false);
    match (policy, is_absent) {
        (Some(MissingGenes::Zero), _) => return !is_unmeasured,
        (Some(MissingGenes::Exclude), Some(is_absent)) => return !is_absent,
        (_, Some(is_absent)) => is_unmeasured.assign(is_absent),
        _ => {}
    }
    let detections = Detections::count(matrix, &samples.group_rows());
    Zip::indexed(is_unmeasured.rows_mut()).par_for_each(|sample, mut is_unmeasured| {
        if policy.is_some() || detections.is_zero_filled(sample, is_unmeasured.view()) {
            is_unmeasured |= &detections.find_undetected(sample);
        } else if detections.are_omitted_zeros(sample, is_unmeasured.view()) {
            is_unmeasured.fill(false);
        }
    });
    !is_unmeasured
}

/// Stores the genes that all samples measured in `var`, and, if the samples differ, each one's in `varm`.
pub fn store_measured(
    data: &mut AnnData,
    (sample_key, samples): (&str, &Labels),
    measured: &Array2<bool>,
    policy: Option<MissingGenes>,
) {
    let metadata = data.read_metadata();
    let is_shared = measured
        .fold_axis(Axis(0), true, |is_shared, is_measured| is_shared & is_measured)
        .to_vec();
    if let Some(stored) = metadata.panels {
        data.varm.shift_remove(&stored.varm_key);
    }
    let panels = is_shared.contains(&false).then(|| {
        let flags = measured.outer_iter().map(|row| Array::from_bools(row.to_vec()).into());
        let columns = samples.names().iter().cloned().zip(flags).collect();
        let varm_key = find_unused_key(&data.varm, MEASURED_KEY);
        data.varm.insert(varm_key.clone(), DataFrame { columns, ..data.var.clone() }.into());
        StoredPanels { sample_key: sample_key.into(), varm_key }
    });
    let shared_key =
        metadata.shared_key.unwrap_or_else(|| find_unused_key(&data.var.columns, SHARED));
    data.var.columns.insert(shared_key.clone(), Array::from_bools(is_shared).into());
    data.update_metadata(|metadata| {
        (metadata.shared_key, metadata.panels, metadata.missing_genes) =
            (Some(shared_key), panels, policy);
    });
}

fn find_unused_key(dict: &Dict, name: &str) -> String {
    let mut key = name.to_owned();
    while dict.contains_key(&key) {
        key.push('_');
    }
    key
}
