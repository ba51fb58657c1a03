//! Encodes elements as nodes, in the encoding of anndata 0.8 and later.
//!
//! Only anndata 0.14 reads an [`IndexedLayout`], so one is written only if `allows_indexed` is set,
//! because the input had one, and only for a mapping or table whose names need it.

use indexmap::IndexMap;

use super::encoding::{INDEXED_DATAFRAME, INDEXED_DICT, IndexedLayout};
use super::{
    AnnData, Array, ArrayData, DataFrame, Dict, Element, NaValue, Node, NodeContent, NumberType,
    SparseFormat,
};

impl AnnData {
    pub(crate) fn encode(&self) -> Node {
        let allows_indexed = self.has_indexed_layout;
        let mappings = [
            ("layers", &self.layers),
            ("obsm", &self.obsm),
            ("obsp", &self.obsp),
            ("varm", &self.varm),
            ("varp", &self.varp),
            ("uns", &self.uns),
        ];
        let parts =
            [("obs", self.obs.encode(allows_indexed)), ("var", self.var.encode(allows_indexed))]
                .into_iter()
                .chain(self.x.as_ref().map(|x| ("X", x.encode(allows_indexed))))
                .chain(
                    self.raw.as_ref().map(|raw| ("raw", encode_dict(raw, "raw", allows_indexed))),
                )
                .chain(
                    mappings.map(|(name, dict)| (name, encode_dict(dict, "dict", allows_indexed))),
                )
                .chain(
                    self.extra_elements
                        .iter()
                        .map(|(name, entry)| (name.as_str(), entry.encode(allows_indexed))),
                );
        add_encoding_attributes(make_group(parts), "anndata", "0.1.0")
    }
}

fn add_encoding_attributes(node: Node, encoding: &str, version: &str) -> Node {
    node.with_string_attribute("encoding-type", encoding)
        .with_string_attribute("encoding-version", version)
}

/// Converts a key to a valid HDF5 name. `/` is HDF5's separator, so `L2/3` gets the division slash
/// (U+2215). NUL is removed, and an empty key or `.` becomes `unnamed`.
pub fn escape_key(name: &str) -> String {
    match name {
        "" | "." => "unnamed".into(),
        name => name.replace('/', "\u{2215}").replace('\0', ""),
    }
}

/// Restores the slashes that [`escape_key`] replaced.
pub fn unescape_key(name: &str) -> String {
    name.replace('\u{2215}', "/")
}

fn make_group<'a>(children: impl IntoIterator<Item = (&'a str, Node)>) -> Node {
    let children = children.into_iter().map(|(name, node)| (escape_key(name), node));
    NodeContent::Group(children.collect::<IndexMap<_, _>>()).into()
}

fn encode_indexed<'a>(
    layout: &IndexedLayout,
    entries: impl Iterator<Item = (&'a String, &'a Element)>,
) -> Node {
    let (names, nodes): (_, Vec<_>) =
        entries.map(|(name, entry)| (name.clone(), entry.encode(true))).unzip();
    let keys = (0..nodes.len()).map(|index| layout.format_child_key(index));
    let names = (layout.names_array.into(), Array::from_strings(names).encode());
    let content = NodeContent::Group(keys.zip(nodes).chain([names]).collect());
    add_encoding_attributes(content.into(), layout.encoding_type, layout.version)
}

fn encode_dict(dict: &Dict, encoding: &str, allows_indexed: bool) -> Node {
    if allows_indexed && dict.keys().any(|name| escape_key(name) != *name) {
        return encode_indexed(&INDEXED_DICT, dict.iter());
    }
    add_encoding_attributes(
        make_group(dict.iter().map(|(name, entry)| (name.as_str(), entry.encode(allows_indexed)))),
        encoding,
        "0.1.0",
    )
}

impl Array {
    fn encode(&self) -> Node {
        let encoding = match (&self.values, self.shape.is_empty()) {
            (ArrayData::Strings(_), true) => "string",
            (ArrayData::Strings(_), false) => "string-array",
            (_, true) => "numeric-scalar",
            (ArrayData::Numbers(..), false) => "array",
            (ArrayData::Records(_), false) => "rec-array",
        };
        add_encoding_attributes(NodeContent::Array(self.clone()).into(), encoding, "0.2.0")
    }
}

impl DataFrame {
    /// A column such as `L2/3` keeps its name by being stored in nested groups, as anndata has
    /// written it, unless a group's name collides with another column.
    fn get_column_path(&self, name: &str) -> String {
        let is_existing_name =
            |prefix: &str| prefix == self.index_name || self.columns.contains_key(prefix);
        let can_nest = name.split('/').all(|part| escape_key(part) == part)
            && !name.match_indices('/').any(|(index, _)| is_existing_name(&name[..index]));
        if can_nest { name.into() } else { escape_key(name) }
    }

    fn encode(&self, allows_indexed: bool) -> Node {
        let mut names = self.columns.keys().chain([&self.index_name]);
        if allows_indexed
            && (names.any(|name| escape_key(name) != *name) || self.columns.contains_key("_index"))
        {
            let index_name = Some(self.index_name.clone()).filter(|name| name != "_index");
            let index_name = index_name.unwrap_or_default();
            let entries = [(&index_name, &self.index)].into_iter().chain(&self.columns);
            let shape = vec![self.len() as i64, self.columns.len() as i64 + 1];
            return encode_indexed(&INDEXED_DATAFRAME, entries)
                .with_attribute("df:shape", Array::from_numbers(shape))
                .with_attribute("df:index", Array::from_numbers(vec![0i64]).with_shape(&[]));
        }
        let paths: Vec<_> = self.columns.keys().map(|name| self.get_column_path(name)).collect();
        let mut node = make_group([(self.index_name.as_str(), self.index.encode(allows_indexed))]);
        for (path, column) in paths.iter().zip(self.columns.values()) {
            insert_node(&mut node, path, column.encode(allows_indexed));
        }
        let order = if paths.is_empty() {
            Array::from_numbers(Vec::<f64>::new())
        } else {
            Array::from_strings(paths)
        };
        add_encoding_attributes(node, "dataframe", "0.2.0")
            .with_string_attribute("_index", &escape_key(&self.index_name))
            .with_attribute("column-order", order)
    }
}

fn insert_node(parent: &mut Node, path: &str, node: Node) {
    let NodeContent::Group(children) = &mut parent.content else { return };
    match path.split_once('/') {
        Some((name, remainder)) => insert_node(
            children.entry(name.into()).or_insert_with(|| make_group([])),
            remainder,
            node,
        ),
        None => drop(children.insert(path.into(), node)),
    }
}

impl Element {
    fn encode(&self, allows_indexed: bool) -> Node {
        match self {
            Self::Null => add_encoding_attributes(NodeContent::Null.into(), "null", "0.1.0"),
            Self::Array(array) => array.encode(),
            Self::DataFrame(frame) => frame.encode(allows_indexed),
            Self::Dict(dict) => encode_dict(dict, "dict", allows_indexed),
            Self::Unknown(node) => node.clone(),
            Self::Sparse(sparse) => {
                let parts = [
                    ("data", &sparse.data),
                    ("indices", &sparse.indices),
                    ("indptr", &sparse.indptr),
                ];
                let parts =
                    parts.map(|(name, part)| (name, NodeContent::Array(part.clone()).into()));
                let encoding = match sparse.format {
                    SparseFormat::Csr => "csr_matrix",
                    SparseFormat::Csc => "csc_matrix",
                };
                let shape = Array::from_numbers(vec![sparse.shape.0 as i64, sparse.shape.1 as i64]);
                add_encoding_attributes(make_group(parts), encoding, "0.1.0")
                    .with_attribute("shape", shape)
            }
            Self::Categorical { codes, categories, ordered } => {
                let parts =
                    [("codes", codes.encode()), ("categories", categories.encode(allows_indexed))];
                add_encoding_attributes(make_group(parts), "categorical", "0.2.0")
                    .with_attribute("ordered", Array::from_bools(vec![*ordered]).with_shape(&[]))
            }
            Self::Nullable { values, mask, na_value } => {
                let encoding = match values.number_type() {
                    None => "nullable-string-array",
                    Some(NumberType::Bool) => "nullable-boolean",
                    Some(_) => "nullable-integer",
                };
                let parts = [("values", values.encode()), ("mask", mask.encode())];
                let node = add_encoding_attributes(make_group(parts), encoding, "0.1.0");
                match (values.as_strings(), na_value) {
                    (None, _) => node,
                    (_, NaValue::NaN) => node.with_string_attribute("na-value", "NaN"),
                    (_, NaValue::Na) => node.with_string_attribute("na-value", "NA"),
                }
            }
        }
    }
}
