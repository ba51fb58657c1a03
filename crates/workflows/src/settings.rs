//! A method's parameters by name: for command lines, run records and model files.

use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

/// The serde tag that names the method. It is not a setting.
const METHOD_TAG: &str = "name";

/// The name and the parameters of any method, as run records and model files store them. They can be read by a
/// program that does not have the method.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MethodSettings {
    /// The method's name, such as `graphst`.
    pub name: String,
    /// The serialised fields of its parameter struct.
    #[serde(flatten)]
    pub parameters: Map<String, Value>,
}

impl MethodSettings {
    /// The settings of the method `name`, from the fields of its parameter struct.
    pub fn new(name: &str, params: &impl Serialize) -> Self {
        let mut parameters = json!(params).as_object().cloned().unwrap_or_default();
        parameters.shift_remove(METHOD_TAG);
        Self { name: name.into(), parameters }
    }
}

/// The variant of a method enum that has this name, with its default parameters.
pub(crate) fn parse_method_name<T: DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(json!({ METHOD_TAG: name })).ok()
}

/// One setting of a model by name, as `NAME=VALUE`: for command lines and benchmarks.
///
/// ```
/// use tissuegraph_clustering::ClusterParams;
/// use tissuegraph_workflows::Setting;
///
/// let params = "count=7".parse::<Setting>()?.apply(&ClusterParams::default())?;
/// assert_eq!(params.count, Some(7));
/// # Ok::<(), tissuegraph_workflows::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    name: String,
    value: Value,
}

impl Setting {
    /// A setting from its field's name and its value.
    pub fn new(name: &str, value: impl Into<Value>) -> Self {
        Self { name: name.trim().replace('-', "_"), value: value.into() }
    }

    /// The name of the field that is set.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field's new value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// A copy of `settings` with this field changed.
    ///
    /// # Errors
    /// [`Error::UnknownSetting`], which lists the known names, or [`Error::InvalidSetting`] for a value of the wrong type.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, settings: &T) -> Result<T> {
        let create_error = |cause: serde_json::Error| Error::InvalidSetting {
            setting: self.to_string(),
            cause: cause.to_string(),
        };
        let mut fields = serde_json::to_value(settings).map_err(create_error)?;
        let Some(field) = fields.get_mut(&self.name).filter(|_| self.name != METHOD_TAG) else {
            let names = fields.as_object().into_iter().flat_map(|fields| fields.keys());
            let choices = names.filter(|name| *name != METHOD_TAG).cloned().collect();
            return Err(Error::UnknownSetting { name: self.name.clone(), choices });
        };
        *field = self.value.clone();
        serde_json::from_value(fields).map_err(create_error)
    }
}

impl FromStr for Setting {
    type Err = Error;

    /// The value is JSON, such as `3`, `false` or `[0.1, 0.2]`, or else plain text.
    fn from_str(text: &str) -> Result<Self> {
        let create_error =
            || Error::InvalidSetting { setting: text.into(), cause: "expected NAME=VALUE".into() };
        let (name, value) = text.split_once('=').ok_or_else(create_error)?;
        Ok(Self::new(
            name,
            serde_json::from_str(value).unwrap_or_else(|_| Value::from(value.trim())),
        ))
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.value {
            Value::String(text) => write!(formatter, "{}={text}", self.name),
            other => write!(formatter, "{}={other}", self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::align::AlignMethod;

    #[test]
    fn the_method_is_not_a_setting() {
        let changed = Setting::new("name", "stitch").apply(&AlignMethod::default());
        assert!(matches!(changed, Err(Error::UnknownSetting { .. })), "{changed:?}");
    }
}
