//! Figures as PNG and SVG, and a self-contained HTML report.
//!
//! [`PlotParams`] and [`ReportParams`] draw the results of a study. [`Map`], [`Network`] and [`CountScores`] draw
//! arrays and labels.
//!
//! ```
//! use tissuegraph_data::{Labels, ndarray::array};
//! use tissuegraph_report::{Coloring, Map};
//!
//! let positions = array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
//! let domains = Labels::from_clusters(&[0, 0, 1]);
//! let figure = Map::new("Domains", positions.view(), Coloring::categories(&domains)).draw()?;
//! assert!(figure.to_svg().contains("Domains"));
//! # Ok::<(), tissuegraph_report::ReportError>(())
//! ```

mod charts;
mod error;
mod figure;
mod page;
mod plot;
mod stored;

pub use charts::{Backdrop, Coloring, CountScores, Map, Network};
pub use error::ReportError;
pub use figure::{Figure, Format};
pub use page::ReportParams;
pub use plot::{PlotParams, View};
