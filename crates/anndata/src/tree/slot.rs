//! The parts of an AnnData object that hold elements by key.

use std::fmt;

/// A part of an [`AnnData`](super::AnnData) object that holds elements by key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AnnDataSlot {
    /// Columns with one value per observation.
    Obs,
    /// Columns with one value per variable.
    Var,
    /// Observations × variables matrices.
    Layers,
    /// Matrices and data frames with one row per observation.
    Obsm,
    /// Observations × observations matrices.
    Obsp,
    /// Matrices and data frames with one row per variable.
    Varm,
    /// Variables × variables matrices.
    Varp,
    /// Unstructured elements.
    Uns,
}

impl AnnDataSlot {
    /// Every slot.
    pub const ALL: [Self; 8] = [
        Self::Obs,
        Self::Var,
        Self::Layers,
        Self::Obsm,
        Self::Obsp,
        Self::Varm,
        Self::Varp,
        Self::Uns,
    ];

    /// The name of the slot's attribute in Python, and of its group in a file.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Obs => "obs",
            Self::Var => "var",
            Self::Layers => "layers",
            Self::Obsm => "obsm",
            Self::Obsp => "obsp",
            Self::Varm => "varm",
            Self::Varp => "varp",
            Self::Uns => "uns",
        }
    }
}

impl fmt::Display for AnnDataSlot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
