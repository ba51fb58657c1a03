//! The calls on plain arrays: clusterers and metrics.

use serde_json::json;
use tissuegraph::anndata::{Array, Dict, Element, Number};
use tissuegraph::clustering::ClusterParams;
use tissuegraph::metrics::{Agreement, ilisi, silhouette};
use tissuegraph::ndarray::Array2;
use tissuegraph::workflows::deconvolve::{CellTypeScores, Truth};
use tissuegraph::{Context, Labels};

use crate::error::{Exception, Result};
use crate::to_python::Output;

/// The arguments `points`, `labels` and `truth`, as far as the call has them.
pub struct ArrayArguments(pub Dict);

impl ArrayArguments {
    pub fn find_clusters(&self, params: &ClusterParams, context: &Context) -> Result<Output> {
        let clusters = params.fit(self.read_matrix("points")?.view(), context)?;
        let labels =
            Array::from_numbers(clusters.labels.into_iter().map(|label| label as i32).collect());
        let entries = [
            ("labels".into(), labels.into()),
            ("confidence".into(), Array::from_numbers(clusters.confidence).into()),
        ];
        Ok(Output::Element(Element::Dict(entries.into())))
    }

    pub fn compute_agreement(&self) -> Result<Output> {
        Ok(Output::Json(json!(Agreement::between(
            &self.read_labels("truth")?,
            &self.read_labels("labels")?
        )?)))
    }

    pub fn compute_silhouette(&self, context: &Context) -> Result<Output> {
        Ok(Output::Json(json!(silhouette(
            self.read_matrix("points")?.view(),
            &self.read_labels("labels")?,
            context.seed
        )?)))
    }

    pub fn compute_ilisi(&self, context: &Context) -> Result<Output> {
        Ok(Output::Json(json!(ilisi(
            self.read_matrix("points")?.view(),
            &self.read_labels("labels")?,
            context.seed
        )?)))
    }

    pub fn score_proportions(&self, true_types: Vec<String>, types: &[String]) -> Result<Output> {
        let truth = Truth::Proportions(true_types, self.read_matrix("truth")?);
        Ok(Output::Json(json!(CellTypeScores::new(
            types,
            self.read_matrix("points")?.view(),
            &truth
        )?)))
    }

    fn read_matrix<T: Number>(&self, name: &str) -> Result<Array2<T>> {
        let array = self.0.get(name).and_then(Element::get_matrix_values);
        let array = array
            .ok_or_else(|| Exception::from_message(format!("{name} is not a numeric matrix")))?;
        Array2::from_shape_vec((array.row_count(), array.row_len()), array.to_vec()?)
            .map_err(Exception::from_message)
    }

    fn read_labels(&self, name: &str) -> Result<Labels> {
        let column = self.0.get(name).map(Element::read_column).transpose()?.flatten();
        Ok(column
            .ok_or_else(|| Exception::from_message(format!("{name} is not one-dimensional")))?
            .into_labels())
    }
}
