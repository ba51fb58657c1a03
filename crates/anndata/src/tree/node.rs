//! Groups, arrays and attributes: what HDF5 and Zarr have in common.

use indexmap::IndexMap;

use super::Array;
use crate::error::{Result, make_corrupt_error};

/// A group or an array of a store, before its AnnData encoding is interpreted.
#[derive(Clone, Debug)]
pub struct Node {
    /// The attributes, by name.
    pub attributes: IndexMap<String, Array>,
    /// The children or the values.
    pub content: NodeContent,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum NodeContent {
    /// Children, by name.
    Group(IndexMap<String, Node>),
    /// An array or a scalar.
    Array(Array),
    /// An HDF5 dataset with a null dataspace.
    Null,
}

impl From<NodeContent> for Node {
    fn from(content: NodeContent) -> Self {
        Self { attributes: IndexMap::new(), content }
    }
}

impl Node {
    /// Sets the attribute `name`.
    pub fn with_attribute(mut self, name: &str, value: Array) -> Self {
        self.attributes.insert(name.into(), value);
        self
    }

    /// Sets the attribute `name` to a scalar string.
    pub fn with_string_attribute(self, name: &str, value: &str) -> Self {
        self.with_attribute(name, Array::from_strings(vec![value.into()]).with_shape(&[]))
    }

    /// The attribute `name`, if it is a string; the first item, if it is an array of strings.
    pub fn get_string_attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name)?.as_strings()?.first().map(String::as_str)
    }

    /// The names and children of a group. An array has none.
    pub fn children(&self) -> impl Iterator<Item = (&String, &Node)> {
        let group =
            if let NodeContent::Group(children) = &self.content { Some(children) } else { None };
        group.into_iter().flatten()
    }

    /// The node at a path such as `features/name`.
    pub fn get(&self, path: &str) -> Option<&Node> {
        path.split('/').try_fold(self, |node, name| match &node.content {
            NodeContent::Group(children) => children.get(name),
            _ => None,
        })
    }

    /// The array at a path such as `features/name`.
    ///
    /// # Errors
    /// [`AnnDataError::Corrupt`](crate::AnnDataError::Corrupt) if there is none.
    pub fn get_array(&self, path: &str) -> Result<Array> {
        match self.get(path).map(|node| &node.content) {
            Some(NodeContent::Array(array)) => Ok(array.clone()),
            _ => Err(make_corrupt_error(format!("the array \"{path}\" is missing"))),
        }
    }
}
