//! Saved models have exactly the fields that `docs/model-format.md` specifies.

use std::collections::BTreeSet;

use serde_json::Value;
use tissuegraph::Domains;
use tissuegraph::clustering::ClusterMethod;
use tissuegraph::models::stcluster::StClusterParams;
use tissuegraph::workflows::domains::{DomainModel, PartitionParams};
use tissuegraph_fixtures::simulate_stripes;

use crate::domains::list_quick_methods;

/// Adds a line `path: type` for each leaf that is not null.
fn collect_fields(value: &Value, path: &str, fields: &mut BTreeSet<String>) {
    let type_name = match value {
        Value::Null => return,
        Value::Object(entries) if entries.contains_key("tensor") => "tensor",
        // A method's parameters are its `--set` names, which the method pages list.
        Value::Object(_) if path == "params.method" => "object",
        Value::Object(entries) => {
            let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
            return entries.iter().for_each(|(name, entry)| {
                collect_fields(entry, &format!("{prefix}{name}"), fields)
            });
        }
        Value::Array(items) => {
            return items
                .iter()
                .for_each(|item| collect_fields(item, &format!("{path}[]"), fields));
        }
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    fields.insert(format!("{path}: {type_name}"));
}

fn read_model_json(bytes: &[u8]) -> Value {
    let (length, rest) = bytes.split_first_chunk().unwrap();
    let header: Value =
        serde_json::from_slice(&rest[..u64::from_le_bytes(*length) as usize]).unwrap();
    serde_json::from_str(header["__metadata__"]["model"].as_str().unwrap()).unwrap()
}

#[test]
fn the_specification_lists_every_field() {
    let section = simulate_stripes(3, 0);
    let fits = list_quick_methods().into_iter().zip([
        ClusterMethod::Consensus,
        ClusterMethod::Kmeans,
        ClusterMethod::Leiden,
    ]);
    let mut models: Vec<_> = fits
        .map(|(method, cluster)| {
            Domains::params()
                .method(method)
                .cluster(cluster)
                .count(3)
                .fit(&section)
                .unwrap()
                .model()
                .clone()
        })
        .collect();
    let partition = PartitionParams::default().count_range(2..=4).resolution(1.0);
    models.push(
        Domains::params()
            .partition(partition)
            .batch_key("label")
            .fit(&section)
            .unwrap()
            .model()
            .clone(),
    );
    let method = StClusterParams::default().epochs(1);
    for method in [method.clone().radius(1.5), method.neighbours(6)] {
        models
            .push(Domains::params().method(method).count(3).fit(&section).unwrap().model().clone());
    }
    for name in ["1/batches", "1/default", "1/graphst", "1/stcluster", "2/batches"] {
        models.push(
            DomainModel::load(tissuegraph_fixtures::get_fixture_path(&format!(
                "models/format-{name}.safetensors"
            )))
            .unwrap(),
        );
    }
    let mut fields = BTreeSet::new();
    for model in &models {
        collect_fields(&read_model_json(&model.to_bytes().unwrap()), "", &mut fields);
    }
    // Only a cohort of unlike tumours has this field.
    fields.insert("reference.embedding.shared_axes: tensor".into());
    let page = include_str!("../../docs/model-format.md");
    let specified =
        page.split("```text\n").nth(1).and_then(|block| block.split("\n```").next()).unwrap();
    let actual = Vec::from_iter(fields).join("\n");
    assert!(
        actual == specified,
        "a change of these fields needs a new format and a migration:\n{actual}"
    );
}
