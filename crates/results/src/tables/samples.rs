//! The tables by sample and group: spot fractions, cell-type composition, and pseudobulk counts with their design.

use std::collections::{HashMap, HashSet};
use std::iter::once;
use std::path::{Path, PathBuf};

use tissuegraph_data::Note;
use tissuegraph_io::{Field, IoError, OutputFile};
use tissuegraph_workflows::summarize::SampleTables;

use super::ResultTable;

/// The columns that identify a stratum: a pair of a sample and a group.
const STRATUM_COLUMNS: [&str; 3] = ["sample", "group", "spots"];
const FRACTION_COLUMN: &str = "share";
const ID_COLUMN: &str = "id";
/// Precedes the name of one of our columns if the user has a covariate of that name.
const CONFLICT_PREFIX: &str = "tissuegraph_";

/// The tables of some [`SampleTables`].
#[non_exhaustive]
pub struct SampleTableSet<'a> {
    /// Each table's name, with the table if the input allows it: `shares`, `composition`, `pseudobulk` and
    /// `pseudobulk_design`.
    pub tables: [(&'static str, Option<ResultTable<'a>>); 4],
    /// A note on each of our columns that was renamed in favour of a covariate.
    pub notes: Vec<Note>,
}

impl<'a> SampleTableSet<'a> {
    /// Lays out the tables.
    pub fn new(source: &'a SampleTables) -> Self {
        let strata = source.summary.sample_groups();
        let nonempty: Vec<usize> =
            (0..strata.len()).filter(|&index| !strata[index].spots.is_empty()).collect();
        let ids = make_unique(nonempty.iter().map(|&index| {
            format!(
                "{}_{}",
                source.samples[strata[index].sample], source.groups[strata[index].group]
            )
        }));
        let pseudobulk = tabulate_pseudobulk(source, nonempty.clone(), &ids);
        let design = pseudobulk.as_ref().map(|_| tabulate_design(source, nonempty.clone(), ids));
        let notes = (iter_covariate_names(source))
            .filter(|name| STRATUM_COLUMNS.contains(name) || [FRACTION_COLUMN, ID_COLUMN].contains(name))
            .map(|name| format!("the tables' column \"{name}\" is the input's own; the one that `summarize` adds is \"{CONFLICT_PREFIX}{name}\"").into());
        let tables = [
            ("shares", Some(tabulate_fractions(source))),
            ("composition", tabulate_composition(source, nonempty)),
            ("pseudobulk", pseudobulk),
            ("pseudobulk_design", design),
        ];
        Self { tables, notes: notes.collect() }
    }

    /// Writes `NAME.csv` for each table into `directory`, which is created if necessary, and returns the paths.
    /// `create_output` checks every path before anything is written. If it allows replacing files, those of absent tables
    /// are removed, so that they cannot be mistaken for this study's.
    ///
    /// # Errors
    /// If `create_output` refuses a path, or a write fails.
    pub fn write_csv(
        &self,
        directory: &Path,
        create_output: impl Fn(PathBuf) -> Result<OutputFile, IoError>,
    ) -> Result<Vec<PathBuf>, IoError> {
        std::fs::create_dir_all(directory).map_err(|error| IoError::File {
            path: directory.into(),
            cause: IoError::Unwritable(error.kind().to_string()).into(),
        })?;
        let outputs = self
            .tables
            .iter()
            .map(|(name, _)| create_output(directory.join(format!("{name}.csv"))));
        let mut paths = Vec::new();
        for (output, (_, table)) in outputs.collect::<Result<Vec<_>, _>>()?.iter().zip(&self.tables)
        {
            match table {
                Some(table) => {
                    table.write_csv(output).map(|()| paths.push(output.path().into()))?
                }
                None => output.remove()?,
            }
        }
        Ok(paths)
    }
}

fn tabulate_fractions<'a>(source: &'a SampleTables) -> ResultTable<'a> {
    let strata = source.summary.sample_groups();
    // A stratum may be empty, so its covariates come from any spot of its sample.
    let sample_spots: HashMap<usize, usize> = strata
        .iter()
        .filter_map(|stratum| Some((stratum.sample, *stratum.spots.first()?)))
        .collect();
    let header = build_header(
        source,
        STRATUM_COLUMNS.into_iter().chain([FRACTION_COLUMN]),
        iter_covariate_names(source),
    );
    ResultTable::new(header, strata.len(), move |row, column| match column {
        ..3 => describe_stratum(source, row)[column],
        3 => strata[row].fraction.into(),
        _ => sample_spots
            .get(&strata[row].sample)
            .map(|&spot| Field::from_column(source.covariates[column - 4].1, spot))
            .into(),
    })
}

fn tabulate_composition<'a>(
    source: &'a SampleTables,
    strata: Vec<usize>,
) -> Option<ResultTable<'a>> {
    let (types, proportions) = source.composition.as_ref()?;
    let header = build_header(source, STRATUM_COLUMNS, types.iter().map(String::as_str));
    Some(ResultTable::new(header, strata.len(), move |row, column| match column {
        ..3 => describe_stratum(source, strata[row])[column],
        _ => Field::Single(proportions[(strata[row], column - 3)] as f32),
    }))
}

fn tabulate_pseudobulk<'a>(
    source: &'a SampleTables,
    strata: Vec<usize>,
    ids: &[String],
) -> Option<ResultTable<'a>> {
    let sums = source.pseudobulk.as_ref()?;
    let header = once("gene").chain(ids.iter().map(String::as_str));
    let table = ResultTable::new(header, source.genes.len(), move |gene, column| {
        Some(sums[(strata[column - 1], gene)])
            .filter(|sum| !sum.is_nan())
            .map(|sum| sum as usize)
            .into()
    });
    Some(table.with_text_column(0, make_unique(source.genes)))
}

fn tabulate_design<'a>(
    source: &'a SampleTables,
    strata: Vec<usize>,
    ids: Vec<String>,
) -> ResultTable<'a> {
    let header =
        build_header(source, once(ID_COLUMN).chain(STRATUM_COLUMNS), iter_covariate_names(source));
    let table = ResultTable::new(header, strata.len(), move |row, column| match column {
        ..4 => describe_stratum(source, strata[row])[column - 1],
        _ => Field::from_column(
            source.covariates[column - 4].1,
            source.summary.sample_groups()[strata[row]].spots[0],
        ),
    });
    table.with_text_column(0, ids)
}

/// The fields under [`STRATUM_COLUMNS`].
fn describe_stratum<'a>(source: &'a SampleTables, index: usize) -> [Field<'a>; 3] {
    let stratum = &source.summary.sample_groups()[index];
    [
        (&source.samples[stratum.sample]).into(),
        (&source.groups[stratum.group]).into(),
        stratum.spots.len().into(),
    ]
}

fn iter_covariate_names<'a>(source: &'a SampleTables) -> impl Iterator<Item = &'a str> {
    source.covariates.iter().map(|(name, _)| *name)
}

/// Our columns, then the user's. A covariate keeps its name, so that a model formula refers to the user's column.
fn build_header<'a>(
    source: &SampleTables,
    own_columns: impl IntoIterator<Item = &'a str>,
    user_columns: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let avoid_conflict =
        |name| match iter_covariate_names(source).any(|covariate| covariate == name) {
            true => format!("{CONFLICT_PREFIX}{name}"),
            false => String::from(name),
        };
    make_unique(own_columns.into_iter().map(avoid_conflict).chain(user_columns.map(String::from)))
}

/// Appends `-1`, `-2`, … to repeated names. R refuses a table with duplicate row names.
fn make_unique(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut used_names = HashSet::new();
    let mut reserve_name = |name: &str| {
        let (mut candidate, mut suffix) = (name.to_owned(), 0);
        while !used_names.insert(candidate.clone()) {
            suffix += 1;
            candidate = format!("{name}-{suffix}");
        }
        candidate
    };
    names.into_iter().map(|name| reserve_name(name.as_ref())).collect()
}
