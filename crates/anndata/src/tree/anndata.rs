//! The root of the tree.

use std::path::Path;

use super::{AnnDataSlot, DataFrame, Dict, Element, escape_key};
use crate::error::{Result, WithPath};
use crate::{AnnDataError, Fingerprint, OutputFile, hdf5, limits};

/// An observations × variables matrix with its annotations. Cloning it copies no array.
#[derive(Clone, Debug)]
pub struct AnnData {
    /// The main matrix, dense or sparse.
    pub x: Option<Element>,
    /// The names and columns of the observations (spots or cells).
    pub obs: DataFrame,
    /// The names and columns of the variables (genes).
    pub var: DataFrame,
    /// Other matrices with the shape of `x`.
    pub layers: Dict,
    /// Matrices and data frames with one row per observation.
    pub obsm: Dict,
    /// Observations × observations matrices.
    pub obsp: Dict,
    /// Matrices and data frames with one row per variable.
    pub varm: Dict,
    /// Variables × variables matrices.
    pub varp: Dict,
    /// Unstructured elements.
    pub uns: Dict,
    /// `X`, `var` and `varm` from before the user's processing.
    pub raw: Option<Dict>,
    /// Top-level entries that AnnData does not define.
    pub extra_elements: Dict,
    /// Whether the input has anndata 0.14's numbered children. The output may then have them too.
    pub has_indexed_layout: bool,
}

impl AnnData {
    /// A tree with a matrix, its two tables and nothing else. See [`Self::validate`].
    pub fn new(x: Option<Element>, obs: DataFrame, var: DataFrame) -> Self {
        let [layers, obsm, obsp, varm, varp, uns, extra_elements] = Default::default();
        Self {
            x,
            obs,
            var,
            layers,
            obsm,
            obsp,
            varm,
            varp,
            uns,
            raw: None,
            extra_elements,
            has_indexed_layout: false,
        }
    }

    /// Opens an `.h5ad` file of anndata 0.6 or later. Numbers are read lazily.
    ///
    /// # Errors
    /// If the file is unreadable, corrupt, not AnnData or in an unsupported encoding.
    pub fn read_h5ad(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let data = Self::decode(&hdf5::read(path)?)?;
            data.validate().map(|()| data)
        };
        Fingerprint::new(path).with_path(path)?.verify_with_path(read())
    }

    /// Writes the tree as `.h5ad`, in the encoding of anndata 0.8 and later. Lazy arrays are
    /// streamed from their sources.
    ///
    /// # Errors
    /// If [`Self::validate`] fails, a lazy array cannot be read, or `output` cannot be written. No
    /// partial file remains.
    pub fn write_h5ad(&self, output: &OutputFile) -> Result<()> {
        self.validate().with_path(output.path())?;
        output.write_via_path(|path| hdf5::write(&self.encode(), path))
    }

    /// The elements of a slot, by key. Those of `obs` and `var` are their columns.
    pub fn slot(&self, slot: AnnDataSlot) -> &Dict {
        match slot {
            AnnDataSlot::Obs => &self.obs.columns,
            AnnDataSlot::Var => &self.var.columns,
            AnnDataSlot::Layers => &self.layers,
            AnnDataSlot::Obsm => &self.obsm,
            AnnDataSlot::Obsp => &self.obsp,
            AnnDataSlot::Varm => &self.varm,
            AnnDataSlot::Varp => &self.varp,
            AnnDataSlot::Uns => &self.uns,
        }
    }

    /// The mutable form of [`Self::slot`].
    pub fn slot_mut(&mut self, slot: AnnDataSlot) -> &mut Dict {
        match slot {
            AnnDataSlot::Obs => &mut self.obs.columns,
            AnnDataSlot::Var => &mut self.var.columns,
            AnnDataSlot::Layers => &mut self.layers,
            AnnDataSlot::Obsm => &mut self.obsm,
            AnnDataSlot::Obsp => &mut self.obsp,
            AnnDataSlot::Varm => &mut self.varm,
            AnnDataSlot::Varp => &mut self.varp,
            AnnDataSlot::Uns => &mut self.uns,
        }
    }

    /// `raw.X` and `raw.var`, if both exist.
    pub fn get_raw_matrix(&self) -> Option<(&Element, &DataFrame)> {
        let raw = self.raw.as_ref()?;
        match (raw.get("X")?, raw.get("var")?) {
            (Element::Null, _) => None,
            (matrix, Element::DataFrame(var)) => Some((matrix, var)),
            _ => None,
        }
    }

    /// The entry of `uns` at a path of keys.
    pub fn get_uns(&self, path: &[&str]) -> Option<&Element> {
        let (key, parents) = path.split_last()?;
        let parent =
            parents.iter().try_fold(&self.uns, |dict, name| dict.get(&escape_key(name))?.as_dict());
        parent?.get(&escape_key(key))
    }

    /// Inserts `element` into `uns` under `key`, and creates the dicts named by `parents`. A parent
    /// that exists but is not a dict is moved into a new one, under the key `value`.
    pub fn insert_uns(&mut self, parents: &[&str], key: &str, element: Element) {
        let mut dict = &mut self.uns;
        for &name in parents {
            let entry = dict.entry(escape_key(name)).or_insert_with(|| Element::Dict(Dict::new()));
            if entry.as_dict().is_none() {
                *entry = Element::Dict(Dict::from([("value".into(), entry.clone())]));
            }
            let Element::Dict(inner) = entry else { return };
            dict = inner;
        }
        dict.insert(escape_key(key), element);
    }

    /// Removes the entry of `uns` at a path of keys, and returns whether there was one.
    pub fn remove_uns(&mut self, path: &[&str]) -> bool {
        let Some((key, parents)) = path.split_last() else { return false };
        let parent = parents.iter().try_fold(&mut self.uns, |dict, name| {
            match dict.get_mut(&escape_key(name)) {
                Some(Element::Dict(inner)) => Some(inner),
                _ => None,
            }
        });
        parent.is_some_and(|dict| dict.shift_remove(&escape_key(key)).is_some())
    }

    /// Checks that the shape of every element agrees with `obs` and `var`, so that callers may
    /// index one by another.
    ///
    /// # Errors
    /// [`AnnDataError::ShapeMismatch`], or [`AnnDataError::LimitExceeded`] for too many
    /// observations or variables.
    pub fn validate(&self) -> Result<()> {
        let (obs_count, var_count) = (self.obs.len(), self.var.len());
        limits::check_shape((obs_count, var_count))?;
        let check_shape = |path: &str, element: &Element, expected: &[usize]| {
            let actual = element.shape();
            if actual.starts_with(expected)
                || matches!(element, Element::Unknown(_) | Element::Null)
            {
                return Ok(());
            }
            Err(AnnDataError::ShapeMismatch {
                path: path.into(),
                expected: expected.into(),
                actual,
            })
        };
        if let Some(x) = &self.x {
            check_shape("X", x, &[obs_count, var_count])?;
        }
        if let Some((matrix, raw_var)) = self.get_raw_matrix() {
            check_shape("raw.X", matrix, &[obs_count, raw_var.len()])?;
        }
        let slots: [(_, _, &[usize]); 7] = [
            ("obs", &self.obs.columns, &[obs_count]),
            ("var", &self.var.columns, &[var_count]),
            ("layers", &self.layers, &[obs_count, var_count]),
            ("obsm", &self.obsm, &[obs_count]),
            ("obsp", &self.obsp, &[obs_count, obs_count]),
            ("varm", &self.varm, &[var_count]),
            ("varp", &self.varp, &[var_count, var_count]),
        ];
        slots.into_iter().try_for_each(|(slot, dict, expected)| {
            let mut entries = dict.iter();
            entries.try_for_each(|(key, entry)| {
                check_shape(&format!("{slot}[{key:?}]"), entry, expected)
            })
        })
    }
}
