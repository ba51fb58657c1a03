//! The report: a self-contained HTML file.
//!
//! The page consists of static markup, style and script, and one JSON value. The script builds the rest from that
//! value with text nodes, so names from the input are never parsed as markup.

mod cards;
mod explorer;
mod methods;
mod spots;

use std::ffi::OsStr;

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tissuegraph_data::Color;
use tissuegraph_io::keys::DOMAIN;
use tissuegraph_io::{AnnDataSlot, Needs, Positions, Study};
use tissuegraph_results::{find_proportions_key, read_records};

use crate::ReportError;
use spots::LabelLayer;

/// The size limit of the map and the cards, which keeps the page under the 25 MB limit of an email attachment.
const MAX_CONTENT_BYTES: usize = 23_000_000;

const MARKUP: &str = include_str!("../../assets/page/page.html");
const STYLE: &str = include_str!("../../assets/page/page.css");
const SCRIPT: &str = concat!(
    include_str!("../../assets/page/dom.js"),
    include_str!("../../assets/page/spots.js"),
    include_str!("../../assets/page/map.js"),
    include_str!("../../assets/page/explorer.js"),
    include_str!("../../assets/page/main.js"),
);

/// The parameters of a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct ReportParams {
    /// The column for whose groups marker genes are ranked. By default `domain`, if the study has it.
    pub by: Option<String>,
    /// The table of proportions in `obsm`, or the column of cell types, that the groups' composition is
    /// taken from. By default the result of `deconvolve`, if the file has one.
    pub composition: Option<String>,
    /// Additional label columns for the map. The page is meant to be shared, so it contains no column of the input
    /// other than these, `by`, `composition` and the samples.
    pub columns: Vec<String>,
    /// The title. By default the input's file name.
    pub title: Option<String>,
}

impl ReportParams {
    /// What the report reads.
    pub const NEEDS: Needs = {
        let mut needs = Needs::EXPRESSION;
        needs.positions = Positions::Required;
        needs
    };

    /// Renders the page of a study that has counts and positions. It takes `O(n log n)` time, and the page stays
    /// under 25 MB for any number of spots.
    ///
    /// # Errors
    /// If a named column or table does not exist or cannot be read, the study has no positions, a column of the map
    /// has more than 1,000 categories, or there are more than 200 samples.
    pub fn render(&self, study: &Study) -> Result<String, ReportError> {
        let table = study.dataset().spots();
        let by = self.by.as_deref().or(Some(DOMAIN).filter(|key| table.column(key).is_ok()));
        let labels = by.map(|key| table.labels(key)).transpose()?;
        let groups =
            by.zip(labels.as_deref()).map(|(name, labels)| LabelLayer::new(study, name, labels));
        let groups = groups.transpose()?;
        let default_key = find_proportions_key(study);
        let cell_type_key = self.composition.as_deref().or(default_key.as_deref());
        let records = read_records(study);

        let compositions = cards::build_compositions(study, groups.as_ref(), cell_type_key)?;
        let figures = cards::build_figures(study, by, &records)?;
        let max_bytes =
            MAX_CONTENT_BYTES.saturating_sub(json!([&compositions, &figures]).to_string().len());
        let named_columns =
            cell_type_key.filter(|key| !study.contains_key(AnnDataSlot::Obsm, key)).into_iter();
        let named_columns: Vec<_> =
            named_columns.chain(self.columns.iter().map(String::as_str)).collect();
        let explorer = explorer::build_explorer(
            study,
            &records,
            groups.as_ref(),
            cell_type_key,
            &named_columns,
            max_bytes,
        )?;
        let mut notes: Vec<_> = study.notes().into_iter().map(|note| note.message).collect();
        notes.extend(explorer.note);
        let file_name =
            study.inputs().first().and_then(|path| path.file_name()).map(OsStr::to_string_lossy);
        let content = json!({
            "title": self.title.as_deref().or(file_name.as_deref()).unwrap_or("Report"),
            "overview": cards::build_overview(study, groups.as_ref(), &records),
            "groups": explorer.groups,
            "spots": explorer.spots,
            "compositions": compositions,
            "figures": figures,
            "methods": methods::describe_methods(study, &records, by, explorer.has_p_values),
            "notes": notes,
            "jobs": cards::build_job_tables(&records),
        });
        // Escaping `<` prevents the value from closing its element or opening a comment. It is substituted last, so
        // that no name in it is mistaken for a placeholder.
        let content = content.to_string().replace('<', "\\u003c");
        let page = MARKUP.replacen("/* style */", STYLE, 1).replacen("/* script */", SCRIPT, 1);
        Ok(page.replacen("/* content */", &content, 1))
    }
}

fn format_hex_colors(colors: &[Color]) -> Vec<String> {
    colors.iter().map(Color::to_string).collect()
}
