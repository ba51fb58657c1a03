//! Selects the matrix to analyse. In a processed file, `X` often does not contain the counts.

use std::cell::LazyCell;
use std::sync::Arc;

use tissuegraph_anndata::{AnnData, DataFrame, Element};
use tissuegraph_data::{SparseMatrix, ValueKind, sparse};

use super::value_scale::{self, Transform};
use crate::conventions::{StatedScale, StudyMetadataExt};
use crate::error::{CountsError, Result};
use crate::{AnnDataSlot, ResultError, ValueScale};

/// The layer for the counts of stacked inputs that store them under different keys. Its values are not
/// log-transformed.
pub const GATHERED_LAYER: &str = "tissuegraph_counts";

/// A matrix of the file, with the table of its columns.
#[derive(Clone)]
pub struct Candidate<'a> {
    /// `X`, `raw` or a layer's key.
    pub key: &'a str,
    pub matrix: &'a Element,
    pub var: &'a DataFrame,
}

/// The values to analyse, which are never log-transformed.
pub struct Counts {
    /// The [`Candidate::key`] that they come from.
    key: String,
    /// The table of their columns, if they come from `raw`.
    pub raw_var: Option<DataFrame>,
    pub values: Arc<SparseMatrix>,
    pub was_log_transformed: bool,
    pub is_integer: bool,
    /// The scale that the user stated for the stored values, in this run or in the run that wrote the file.
    pub stated_scale: Option<StatedScale>,
}

/// The Python expression for the matrix of this key.
fn format_matrix_name(key: &str) -> String {
    match key {
        "X" => "X".into(),
        "raw" => "raw.X".into(),
        key => format!("layers[\"{key}\"]"),
    }
}

impl Candidate<'_> {
    /// Classifies the first block of values, which avoids reading a matrix that will not be used.
    fn classify_first_block(&self) -> Result<ValueKind> {
        let Some(values) = self.matrix.get_matrix_values() else { return Ok(ValueKind::NotFinite) };
        let first_block = values.list_blocks().into_iter().next();
        first_block.map_or(Ok(ValueKind::Integer), |block| {
            Ok(ValueKind::classify(&values.read_block(block)?))
        })
    }

    /// Whether this is a layer whose first block has only zeros and ones, and whose key does not suggest counts.
    fn is_mask(&self) -> Result<bool> {
        let values = self.matrix.get_matrix_values().filter(|_| rank_key(self.key) == OTHER_RANK);
        let Some(values) = values else { return Ok(false) };
        let Some(block) = values.list_blocks().into_iter().next() else { return Ok(false) };
        let first_block: Vec<f32> = values.read_block(block)?;
        Ok(first_block.iter().all(|&value| value == 0.0 || value == 1.0))
    }

    /// Whether the first block of values consists of non-negative integers.
    pub fn starts_with_integers(&self) -> Result<bool> {
        Ok(self.classify_first_block()? == ValueKind::Integer)
    }

    /// Reads the values and inverts a log transform. A stated `scale` takes precedence over inference.
    pub fn load(self, data: &AnnData, scale: Option<ValueScale>) -> Result<Counts> {
        let mut values = self.matrix.to_shared_csr()?;
        let (kind, name) = (ValueKind::classify(values.data()), format_matrix_name(self.key));
        match kind {
            ValueKind::Integer | ValueKind::Fractional => {}
            ValueKind::Negative => {
                return Err(CountsError::Negative { matrix: name }.into());
            }
            ValueKind::NotFinite => {
                return Err(CountsError::NotFinite { matrix: name }.into());
            }
        }
        let max_value = LazyCell::new(|| value_scale::find_max_value(&values));
        let is_gathered = self.key == GATHERED_LAYER;
        let stated_scale = match scale.filter(|_| !is_gathered) {
            Some(scale) => {
                Some(StatedScale { matrix: self.key.into(), scale, max_value: *max_value })
            }
            None => (data.read_metadata().value_scale)
                .filter(|stated| stated.matrix == self.key && stated.max_value == *max_value),
        };
        let is_inferred = stated_scale.is_none() && kind != ValueKind::Integer && !is_gathered;
        let normalized_spots =
            is_inferred.then(|| value_scale::list_normalized_spots(&values, *max_value)).flatten();
        let normalized_rows =
            normalized_spots.as_ref().map(|spots| sparse::select_rows(&values, spots));
        let max_value = LazyCell::new(|| {
            normalized_rows.as_ref().map_or_else(|| *max_value, value_scale::find_max_value)
        });
        let transform = match &stated_scale {
            Some(stated) => stated.scale.into(),
            None if !is_inferred => Transform::Identity,
            None => value_scale::infer_transform(
                normalized_rows.as_ref().unwrap_or(&values),
                *max_value,
            )
            .or_else(|| self.read_declared_transform(data))
            .ok_or_else(|| CountsError::AmbiguousScale {
                matrix: name.clone(),
                max_value: *max_value,
            })?,
        };
        let was_log_transformed = transform != Transform::Identity;
        if let Transform::Logarithm(ln_base) = transform {
            if (*max_value * ln_base).exp().is_infinite() {
                return Err(CountsError::TooLargeForLogarithm {
                    matrix: name,
                    max_value: *max_value,
                }
                .into());
            }
            let matrix = Arc::make_mut(&mut values);
            match normalized_spots {
                Some(spots) => spots.into_iter().for_each(|spot| {
                    let range = matrix.indptr().outer_inds_sz(spot);
                    value_scale::invert_log1p(&mut matrix.data_mut()[range], ln_base);
                }),
                None => value_scale::invert_log1p(matrix.data_mut(), ln_base),
            }
        }
        let raw_var = (!std::ptr::eq(self.var, &data.var)).then(|| self.var.clone());
        Ok(Counts {
            key: self.key.into(),
            raw_var,
            values,
            was_log_transformed,
            is_integer: kind == ValueKind::Integer && !was_log_transformed,
            stated_scale,
        })
    }

    /// The transform that scanpy's `uns["log1p"]` declares. It does not describe every layer, and it remains when a
    /// user restores other values, so it applies only if inference is ambiguous.
    fn read_declared_transform(&self, data: &AnnData) -> Option<Transform> {
        let is_described =
            ["X", "raw"].contains(&self.key) || self.key.to_lowercase().contains("log");
        data.uns.get("log1p").filter(|_| is_described)?;
        let base = data.get_uns(&["log1p", "base"]).and_then(|base| base.to_json().ok()?.as_f64());
        Some(Transform::Logarithm(
            base.filter(|&base| base > 1.0).map_or(1.0, |base| base.ln() as f32),
        ))
    }
}

/// Every matrix of the file, the most likely to contain the counts first.
fn list_candidates(data: &AnnData) -> Vec<Candidate<'_>> {
    let x = data.x.iter().map(|matrix| Candidate { key: "X", matrix, var: &data.var });
    let raw = data.get_raw_matrix().map(|(matrix, var)| Candidate { key: "raw", matrix, var });
    let layers = data.layers.iter().map(|(key, matrix)| Candidate { key, matrix, var: &data.var });
    let mut candidates: Vec<_> = x.chain(raw).chain(layers).collect();
    candidates.retain(|candidate| candidate.matrix.get_matrix_values().is_some());
    candidates.sort_by_key(|candidate| rank_key(candidate.key));
    candidates
}

/// The rank of a key that does not suggest counts.
const OTHER_RANK: u8 = 4;

fn rank_key(key: &str) -> u8 {
    match key.to_lowercase().as_str() {
        "x" => 0,
        "counts" | "count" | "raw_counts" => 1,
        "raw" => 3,
        key if ["count", "umi", "raw"].iter().any(|word| key.contains(word)) => 2,
        _ => OTHER_RANK,
    }
}

/// Selects the matrix `layer`; else the first that matches the stated `scale`, which by default is integer counts;
/// else the first without negative values.
pub fn select_matrix<'a>(
    data: &'a AnnData,
    layer: Option<&str>,
    scale: Option<ValueScale>,
) -> Result<Candidate<'a>> {
    let mut candidates = list_candidates(data);
    let stored_layer = data.read_metadata().layer.filter(|key| data.layers.contains_key(key));
    if let Some(key) = layer.or(stored_layer.as_deref()) {
        let Some(requested) = candidates
            .iter()
            .find(|candidate| candidate.key == key || format_matrix_name(candidate.key) == key)
        else {
            let choices = candidates.iter().map(|candidate| candidate.key.into()).collect();
            return Err(ResultError::UnknownKey {
                slot: AnnDataSlot::Layers,
                key: key.into(),
                choices,
            }
            .into());
        };
        return Ok(requested.clone());
    }
    // These layers are integers, but only a part of the counts.
    let partial_count_layers =
        ["spliced", "unspliced", "ambiguous", "nascent", "mature", "exon", "intron"];
    candidates.retain(|candidate| !partial_count_layers.contains(&candidate.key));
    let suitable_kinds: &[ValueKind] = match scale {
        None | Some(ValueScale::Counts) => &[ValueKind::Integer],
        Some(ValueScale::Linear) => &[ValueKind::Integer, ValueKind::Fractional],
        Some(ValueScale::Log1p | ValueScale::Log2p1) => &[ValueKind::Fractional],
    };
    let mut fallback = None;
    for candidate in &candidates {
        match candidate.classify_first_block()? {
            ValueKind::Integer if candidate.is_mask()? => {}
            kind if suitable_kinds.contains(&kind) => return Ok(candidate.clone()),
            ValueKind::Integer | ValueKind::Fractional => fallback = fallback.or(Some(candidate)),
            ValueKind::Negative | ValueKind::NotFinite => {}
        }
    }
    match fallback.or(candidates.first()) {
        Some(candidate) => Ok(candidate.clone()),
        None => Err(CountsError::NoMatrix { layers: data.layers.keys().cloned().collect() }.into()),
    }
}

/// Whether `key` refers to the inputs' `raw`, whose counts stacking has moved to the layer named in the metadata.
pub fn was_gathered(data: &AnnData, key: &str) -> bool {
    is_raw(key)
        && data.raw.is_none()
        && !data.layers.contains_key(key)
        && data.read_metadata().layer.is_some()
}

/// Whether `key` refers to `raw`.
pub fn is_raw(key: &str) -> bool {
    ["raw", "raw.X"].contains(&key)
}

impl Counts {
    pub fn name(&self) -> String {
        format_matrix_name(&self.key)
    }

    pub fn is_x_as_stored(&self) -> bool {
        self.key == "X" && !self.was_log_transformed
    }

    /// The note on which matrix is used and how it was transformed, unless the user has specified both.
    pub fn describe_selection(&self, is_user_selected: bool) -> Option<String> {
        let name = self.name();
        match (self.was_log_transformed, self.is_integer) {
            _ if self.stated_scale.is_some() && (is_user_selected || self.key == "X") => None,
            _ if self.stated_scale.is_some() => Some(format!("the values are taken from {name}")),
            (true, _) => Some(format!(
                "{name} contains logarithms, not counts, so the log transform is inverted"
            )),
            (_, false) => {
                Some(format!("{name} contains normalised values, which are used as counts"))
            }
            _ if is_user_selected || self.key == "X" => None,
            _ => Some(format!("X does not hold counts, so they are taken from {name}")),
        }
    }
}
