//! The JSON of a request.

use std::num::NonZero;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tissuegraph::Context;
use tissuegraph::anndata::Dict;
use tissuegraph::data::{DeviceKind, Progress};
use tissuegraph::io::{OutputFile, ReadOptions};
use tissuegraph::workflows::Setting;

use crate::calls::Call;
use crate::error::{Exception, Result, translate_parameter};
use crate::to_python::Output;

#[derive(Deserialize)]
pub struct Request {
    call: Call,
    read: ReadArguments,
    #[serde(default)]
    seed: u64,
    device: DeviceKind,
    pub thread_count: Option<NonZero<u16>>,
}

/// [`ReadOptions`], with those that have a text syntax as text.
#[derive(Deserialize)]
pub struct ReadArguments {
    #[serde(rename = "where")]
    conditions: Vec<String>,
    bin: Option<String>,
    options: ReadOptions,
}

/// A method's name, and the settings that override its defaults.
#[derive(Deserialize)]
pub struct MethodArguments {
    name: String,
    settings: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct OutputArguments {
    path: PathBuf,
    overwrite: bool,
}

impl Request {
    pub fn parse(text: &str) -> Result<Self> {
        let value: Value = serde_json::from_str(text).map_err(Exception::from_message)?;
        serde_path_to_error::deserialize(&value).map_err(|error| {
            let path = error.path().to_string();
            let field = path
                .rsplit('.')
                .next()
                .and_then(|field| field.split('[').next())
                .unwrap_or_default();
            let parameter = match (field, path.contains("find_clusters")) {
                ("count", true) => "n_clusters",
                ("count_range", true) => "n_clusters_range",
                _ => translate_parameter(field),
            };
            let type_names = [
                ("a nonzero u16", "a positive integer"),
                ("a nonzero usize", "a positive integer"),
                ("usize", "a non-negative integer"),
                ("u64", "a non-negative integer"),
                ("f32", "a number"),
                ("f64", "a number"),
            ];
            let cause =
                type_names.iter().fold(error.inner().to_string(), |cause, (rust_name, name)| {
                    cause.replace(&format!("expected {rust_name}"), &format!("expected {name}"))
                });
            Exception::from_message(format!("{parameter}: {cause}"))
        })
    }

    pub fn run(self, trees: Vec<Dict>, progress: &dyn Progress) -> Result<Output> {
        let context = Context::default().seed(self.seed).device(self.device).progress(progress);
        self.call.run(trees, &self.read.into_options()?, &context)
    }
}

impl ReadArguments {
    pub fn into_options(self) -> Result<ReadOptions> {
        let create_error = |name, text: &str, error| {
            Exception::from_message(format!("{name} is {text:?}; {error}"))
        };
        let mut options = self.options;
        options.bin = self
            .bin
            .map(|text| text.parse().map_err(|error| create_error("bin", &text, error)))
            .transpose()?;
        for text in self.conditions {
            options
                .conditions
                .push(text.parse().map_err(|error| create_error("where", &text, error))?);
        }
        Ok(options)
    }
}

impl MethodArguments {
    pub fn into_method<T: Serialize + DeserializeOwned>(self) -> Result<T> {
        let defaults = serde_json::from_value(json!({ "name": self.name }))
            .map_err(|error| Exception::from_message(format!("method: {error}")))?;
        Ok(self.settings.into_iter().try_fold(defaults, |method, (name, value)| {
            Setting::new(&name, value).apply(&method)
        })?)
    }
}

impl OutputArguments {
    pub fn create_output(self) -> Result<OutputFile> {
        Ok(OutputFile::new(self.path, self.overwrite, &[])?)
    }
}
