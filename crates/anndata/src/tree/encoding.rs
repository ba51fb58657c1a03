//! The `encoding-type` and `encoding-version` attributes of AnnData's elements.

use super::{Array, Node};
use crate::AnnDataError;
use crate::error::{Result, make_corrupt_error};

/// The latest version of each encoding type that is decoded.
const LATEST_VERSIONS: [(&str, &str); 16] = [
    ("anndata", "0.1.0"),
    ("raw", "0.1.0"),
    ("null", "0.1.0"),
    ("array", "0.2.0"),
    ("string-array", "0.2.0"),
    ("string", "0.2.0"),
    ("numeric-scalar", "0.2.0"),
    ("rec-array", "0.2.0"),
    ("csr_matrix", "0.1.0"),
    ("csc_matrix", "0.1.0"),
    ("categorical", "0.2.0"),
    ("nullable-integer", "0.1.0"),
    ("nullable-boolean", "0.1.0"),
    ("nullable-string-array", "0.1.0"),
    (INDEXED_DICT.encoding_type, INDEXED_DICT.version),
    (INDEXED_DATAFRAME.encoding_type, INDEXED_DATAFRAME.version),
];

/// A layout of anndata 0.14 in which any string can be a key: the children are numbered, and
/// their names are stored in an attribute or an array.
pub struct IndexedLayout {
    pub encoding_type: &'static str,
    pub version: &'static str,
    pub names_array: &'static str,
    names_attribute: &'static str,
    child_prefix: &'static str,
}

pub const INDEXED_DICT: IndexedLayout = IndexedLayout {
    encoding_type: "dict",
    version: "0.2.0",
    names_array: "keys",
    names_attribute: "dict:keys",
    child_prefix: "item",
};

pub const INDEXED_DATAFRAME: IndexedLayout = IndexedLayout {
    encoding_type: "dataframe",
    version: "0.3.0",
    names_array: "columns",
    names_attribute: "df:columns",
    child_prefix: "column",
};

impl IndexedLayout {
    pub fn matches(&self, node: &Node) -> bool {
        node.get_encoding() == (Some(self.encoding_type), Some(self.version))
    }

    pub fn format_child_key(&self, index: usize) -> String {
        format!("{}_{index}", self.child_prefix)
    }

    /// The names and children of `group`, in order. `path` names the group in errors.
    pub fn list_children<'a>(
        &self,
        group: &'a Node,
        path: &str,
    ) -> Result<Vec<(String, &'a Node)>> {
        let names = group.attributes.get(self.names_attribute).cloned();
        let names = names.map_or_else(|| group.get_array(self.names_array), Ok).ok();
        // An empty JSON list has no item type.
        let names = (names.as_ref())
            .and_then(
                |names| if names.is_empty() { Some(&[][..]) } else { Array::as_strings(names) },
            )
            .ok_or_else(|| make_corrupt_error(format!("{path}/{} is missing", self.names_array)))?;
        let find_child = |(index, name): (usize, &String)| {
            let child = group.get(&self.format_child_key(index));
            Ok((
                name.clone(),
                child.ok_or_else(|| make_corrupt_error(format!("{path}/{name} is missing")))?,
            ))
        };
        names.iter().enumerate().map(find_child).collect()
    }
}

impl Node {
    fn get_encoding(&self) -> (Option<&str>, Option<&str>) {
        (self.get_string_attribute("encoding-type"), self.get_string_attribute("encoding-version"))
    }

    /// Rejects a version of a decoded encoding type that is later than the latest known one.
    pub(crate) fn check_encoding_version(&self, path: &str) -> Result<()> {
        let parse = |version: &str| -> Option<Vec<u32>> {
            version.split('.').map(|number| number.parse().ok()).collect()
        };
        if let (Some(encoding_type), Some(version)) = self.get_encoding()
            && let Some((_, latest)) = LATEST_VERSIONS.iter().find(|entry| entry.0 == encoding_type)
            && parse(version).is_none_or(|version| Some(version) > parse(latest))
        {
            return Err(self.make_encoding_error(path));
        }
        Ok(())
    }

    /// The error for an element at `path` that is needed but whose encoding is unknown.
    pub(crate) fn make_encoding_error(&self, path: &str) -> AnnDataError {
        let (encoding_type, version) = self.get_encoding();
        let truncate = |text: Option<&str>| text.unwrap_or("(none)").chars().take(60).collect();
        AnnDataError::UnsupportedEncoding {
            path: path.into(),
            encoding_type: truncate(encoding_type),
            encoding_version: truncate(version),
        }
    }

    /// Whether this node or a descendant has an [`IndexedLayout`].
    pub(crate) fn has_indexed_layout(&self) -> bool {
        INDEXED_DICT.matches(self)
            || INDEXED_DATAFRAME.matches(self)
            || self.children().any(|(_, child)| child.has_indexed_layout())
    }
}
