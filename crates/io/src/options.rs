//! The options of a read, and a job's requirements of its input.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use derive_setters::Setters;
use serde::{Deserialize, Serialize};

/// How to read an input. The defaults suit unmodified vendor output.
///
/// ```
/// use tissuegraph_io::{Bin, ReadOptions};
///
/// let options = ReadOptions::default().layer("counts").bin(Bin::Microns(16));
/// assert_eq!(options.layer.as_deref(), Some("counts"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default)]
#[setters(strip_option, into)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The layer with the counts, or `X` or `raw`. By default it is detected.
    pub layer: Option<String>,
    /// The scale of the matrix's values. By default it is inferred from them.
    pub value_scale: Option<ValueScale>,
    /// How to treat genes that some samples lack. By default it is inferred for each sample.
    pub missing_genes: Option<MissingGenes>,
    /// The size of Visium HD or Stereo-seq bins. By default 8 µm, or bin50.
    pub bin: Option<Bin>,
    /// The genome to use from a Cell Ranger file with several.
    pub genome: Option<String>,
    /// Tables of additional `obs` columns, joined by barcode.
    pub obs: Vec<PathBuf>,
    /// Two or three columns that hold the positions, or one key of `obsm`.
    pub positions: Vec<String>,
    /// Conditions that a spot must meet to be analysed.
    pub conditions: Vec<Condition>,
    /// The minimum total count of a spot. By default the job's [`Needs::min_counts`] applies.
    pub min_counts: Option<f64>,
    /// The column of `obs` that identifies the samples, or `none`.
    pub sample_key: Option<String>,
}

/// The scale of a matrix's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ValueScale {
    /// Counts, which a correction may have made fractional.
    Counts,
    /// Proportional to counts, such as counts per million or intensities.
    Linear,
    /// `ln(1 + x)`.
    Log1p,
    /// `log₂(1 + x)`.
    Log2p1,
}

impl ValueScale {
    /// The names that serde and the command accept.
    pub const NAMES: &[&str] = &["counts", "linear", "log1p", "log2p1"];
}

/// The interpretation of a gene that a sample lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MissingGenes {
    /// The gene was not measured in that sample, so no model is fitted on it.
    Exclude,
    /// The gene was measured, and its counts are zero.
    Zero,
}

/// The side length of a square bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bin {
    /// Visium HD: `8um`.
    Microns(u32),
    /// Stereo-seq, in capture points 0.5 µm apart: `bin50`.
    Points(u32),
}

impl fmt::Display for Bin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Microns(size) => write!(formatter, "{size}um"),
            Self::Points(size) => write!(formatter, "bin{size}"),
        }
    }
}

/// A string is not a valid [`Bin`] or [`Condition`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ParseOptionError {
    #[error(
        "\"{0}\" is not a bin size; expected one like 8um for Visium HD, or bin50 for Stereo-seq"
    )]
    Bin(String),
    #[error("\"{0}\" is not a condition; expected COLUMN=VALUE or COLUMN!=VALUE")]
    Condition(String),
}

impl FromStr for Bin {
    type Err = ParseOptionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lowercase = text.trim().to_lowercase().replace(['µ', 'μ'], "u");
        let parse_size = |digits: &str| digits.trim().parse().ok().filter(|&size| size > 0);
        (lowercase.strip_suffix("um").and_then(parse_size).map(Self::Microns))
            .or_else(|| lowercase.strip_prefix("bin").and_then(parse_size).map(Self::Points))
            .ok_or_else(|| ParseOptionError::Bin(text.into()))
    }
}

/// A filter on spots, parsed from `COLUMN=VALUE`, `COLUMN=A,B` or `COLUMN!=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// A column of `obs`.
    pub column: String,
    /// One value, or several separated by commas.
    pub value: String,
    /// Whether the spots with the value are excluded instead of selected.
    pub negated: bool,
}

impl FromStr for Condition {
    type Err = ParseOptionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, value) =
            text.split_once('=').ok_or_else(|| ParseOptionError::Condition(text.into()))?;
        let negated = column.ends_with('!');
        let column = column.trim_end_matches('!').trim().into();
        Ok(Self { column, value: value.trim().into(), negated })
    }
}

/// Whether a job requires positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Positions {
    /// An input without positions is an error, and a spot without one is excluded.
    Required,
    /// As `Required` if the input has positions.
    IfPresent,
    /// Positions are not read.
    Unused,
}

/// A job's requirements of its input. Start from a constant: `Needs::SPATIAL.min_counts(0.0)`.
#[derive(Clone, Copy, Debug, PartialEq, Setters)]
#[non_exhaustive]
pub struct Needs {
    /// Whether the matrix is read. If not, [`Usage::matrix`](crate::Usage::matrix) is `None`, and the dataset has the
    /// tables of spots and genes with a matrix that stores no entries.
    pub counts: bool,
    /// Whether positions are read.
    pub positions: Positions,
    /// The default minimum total count of a spot; 0 also keeps empty spots. It is lowered to a tenth of a typical
    /// spot's total, so that a small panel keeps its cells. For values that are not counts, it excludes only empty
    /// spots.
    pub min_counts: f64,
    /// Whether the dataset also has the genes that only some samples measured, with its
    /// [`panels`](tissuegraph_data::Dataset::panels).
    pub partial_genes: bool,
    /// Whether aligned samples are read at their aligned positions. A job that registers them anew reads the original
    /// ones, so that it includes the spots that the earlier alignment left out.
    pub aligned_positions: bool,
}

impl Needs {
    /// Counts and positions, without near-empty spots: for fitting a model to a section.
    pub const SPATIAL: Self = Self {
        counts: true,
        positions: Positions::Required,
        min_counts: 10.0,
        partial_genes: false,
        aligned_positions: true,
    };
    /// Counts of every non-empty spot, and positions if there are any.
    pub const COUNTS: Self =
        Self { positions: Positions::IfPresent, min_counts: 1.0, ..Self::SPATIAL };
    /// As `COUNTS`, with every gene that any sample measured: for markers, pseudobulk and plots.
    pub const EXPRESSION: Self = Self { partial_genes: true, ..Self::COUNTS };
    /// Counts only: for a single-cell reference.
    pub const REFERENCE: Self = Self { positions: Positions::Unused, ..Self::COUNTS };
    /// No matrix: for jobs on stored results.
    pub const TABLES: Self = Self { counts: false, min_counts: 0.0, ..Self::COUNTS };
}
