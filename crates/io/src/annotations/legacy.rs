//! The migration of records that were written without a manifest.
//!
//! The job names and suffixes here are those of that stored format. They never change, and a new job is not added.

use serde_json::Value;
use tissuegraph_anndata::AnnDataSlot::{Obs, Obsm, Obsp, Uns};
use tissuegraph_anndata::{AnnData, Element, escape_key, unescape_key};

use super::ResultKey;
use super::Role::{Auxiliary, Column, Confidence, Partition, Table};
use super::manifest::Manifest;
use crate::keys::{DOMAIN, FIT, JOB, PROPORTIONS};

/// The manifest of the record stored under `record_key`, from its job's name.
pub fn infer_manifest(data: &AnnData, record_key: &str, record: &Value) -> Option<Manifest> {
    let job = record[JOB].as_str()?;
    // A job that shares its key has its record under KEY_JOB.
    let has_own_key = data.obsm.contains_key(&escape_key(record_key));
    let key =
        record_key.strip_suffix(&format!("_{job}")).filter(|_| !has_own_key).unwrap_or(record_key);
    let mut manifest = Manifest::default();
    match job {
        "domains" | "cluster" | "apply" => {
            let embedding = record[FIT]["coordinates"].as_str();
            manifest.outputs.extend(embedding.map(|key| ResultKey::new(Obsm, key, Auxiliary)));
            manifest.outputs.extend(list_partition_keys(record_key));
        }
        "trajectory" => {
            let suffix = record_key.strip_prefix(job)?;
            let entries = [
                (Obsm, "X_umap"),
                (Obsp, "distances"),
                (Obsp, "connectivities"),
                (Uns, "neighbors"),
                (Uns, "paga"),
            ];
            manifest.outputs = entries
                .map(|(slot, name)| ResultKey::new(slot, format!("{name}{suffix}"), Auxiliary))
                .into();
            manifest.group_columns.extend(record["groups"].as_str().map(String::from));
            manifest.group_fields = vec!["groups".into(), "backbone".into()];
        }
        "deconvolve" => {
            let columns = record["settings"]["labels"].as_array().into_iter().flatten().skip(1);
            let tables = columns
                .filter_map(Value::as_str)
                .chain(["genes"])
                .map(|name| format!("{key}_{name}"));
            manifest.outputs = list_proportion_keys(key, tables);
            manifest.outputs.push(ResultKey::new(Obsm, format!("{key}_mapping"), Auxiliary));
            manifest.outputs.push(ResultKey::new(Uns, format!("{key}_cells"), Auxiliary));
            manifest.group_columns = find_columns_with_groups(data, &record["groups"]["group"]);
            manifest.group_fields = vec!["groups".into()];
        }
        "align" => {
            let entries = [(Obsm, ""), (Obsp, "_coupling"), (Uns, "_centre")];
            manifest.outputs = entries
                .map(|(slot, suffix)| ResultKey::new(slot, format!("{key}{suffix}"), Auxiliary))
                .into();
        }
        _ => {}
    }
    let inputs = ["embedding", "positions"].into_iter().filter_map(|field| record[field].as_str());
    manifest.inputs = inputs.map(String::from).collect();
    Some(manifest)
}

/// The results under the conventional keys, which a stack of several outputs holds without their records.
pub fn list_conventional_keys(data: &AnnData) -> Vec<ResultKey> {
    let prefix = format!("{PROPORTIONS}_");
    let tables =
        data.obsm.keys().filter(|key| key.starts_with(&prefix)).map(|key| unescape_key(key));
    [list_partition_keys(DOMAIN).into(), list_proportion_keys(PROPORTIONS, tables)].concat()
}

fn list_partition_keys(key: &str) -> [ResultKey; 2] {
    [
        ResultKey::new(Obs, key, Partition),
        ResultKey::new(Obs, format!("{key}_confidence"), Confidence),
    ]
}

fn list_proportion_keys(key: &str, other_tables: impl Iterator<Item = String>) -> Vec<ResultKey> {
    let tables =
        std::iter::once(key.into()).chain(other_tables).map(|key| ResultKey::new(Obsm, key, Table));
    tables
        .chain(["top", "fit"].map(|name| ResultKey::new(Obs, format!("{key}_{name}"), Column)))
        .collect()
}

/// The categorical columns that have all of `groups`. These records list the groups but not their column.
fn find_columns_with_groups(data: &AnnData, groups: &Value) -> Vec<String> {
    let Some(groups) = groups.as_array() else { return Vec::new() };
    let has_groups = |column: &Element| match column {
        Element::Categorical { categories, .. } => categories.to_json().is_ok_and(|names| {
            names.as_array().is_some_and(|names| groups.iter().all(|group| names.contains(group)))
        }),
        _ => false,
    };
    data.obs
        .columns
        .iter()
        .filter(|(_, column)| has_groups(column))
        .map(|(key, _)| unescape_key(key))
        .collect()
}
