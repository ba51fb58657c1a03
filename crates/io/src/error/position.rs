//! Errors in the spots' positions.

use std::path::PathBuf;

use tissuegraph_data::Hint;

use super::format_names;

/// The positions are missing or invalid. A `location` is a Python expression, such as `obsm["spatial"]`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum PositionError {
    #[error("the spots have no coordinates")]
    Missing,
    #[error(
        "the position \"{}\" in the column \"{column}\" is not a number; write it like 1234.5",
        format_names([.value])
    )]
    NotANumber { column: String, value: String },
    #[error("{location} is not a numeric array or data frame")]
    NotNumeric { location: String },
    #[error("{location} has the shape {shape:?}; expected 2 or 3 coordinates for each spot")]
    InvalidShape { location: String, shape: Vec<usize> },
    #[error(
        "the table lacks pxl_col_in_fullres and pxl_row_in_fullres; its columns are: {}",
        format_names(.columns)
    )]
    MissingVisiumColumns { columns: Vec<String> },
    #[error("{} belongs to another matrix: {mismatch}", .path.display())]
    OtherSample { path: PathBuf, mismatch: TissueMismatch },
    #[error("the region \"{region}\" is not in shapes/; label images are not supported")]
    MissingShapes { region: String },
    #[error("the geometries have the encoding {0}; expected WKB")]
    GeometryEncoding(String),
    #[error("a geometry is a {0}; expected points or polygons")]
    GeometryType(String),
    #[error("the coordinate transformation \"{0}\" is not supported")]
    Transformation(String),
}

impl PositionError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::Missing => {
                "store them in obsm[\"spatial\"], name their columns with {positions=X,Y}, or join a table of them with {obs}"
            }
            Self::NotNumeric { .. } | Self::InvalidShape { .. } => {
                "name the positions with {positions}"
            }
            Self::OtherSample { .. } => {
                "put this sample's tissue_positions.csv in the matrix's directory, with the same prefix, or give it with {obs}"
            }
            _ => return None,
        }))
    }
}

/// The evidence that a Visium table of positions belongs to another sample than a filtered matrix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TissueMismatch {
    #[error("{off_tissue_count} of the {barcode_count} filtered barcodes have in_tissue = 0")]
    OffTissue { off_tissue_count: usize, barcode_count: usize },
    #[error(
        "it has {in_tissue_count} spots in tissue, not {barcode_count}, and is named for {other_matrix}"
    )]
    OtherMatrix { in_tissue_count: usize, barcode_count: usize, other_matrix: String },
}
