//! Results that are tables, for CSV files and data frames.

mod markers;
mod samples;

use tissuegraph_anndata::{Array, DataFrame, Element, NaValue};
use tissuegraph_io::{Field, IoError, OutputFile, WriteCsv};

pub use self::markers::{tabulate_enrichment, tabulate_markers};
pub use self::samples::SampleTableSet;

/// A table whose fields are computed on demand from a result, so it takes almost no memory.
///
/// ```
/// use tissuegraph_results::tables::tabulate_markers;
/// use tissuegraph_workflows::markers::MarkerParams;
///
/// let section = tissuegraph_fixtures::simulate_stripes(3, 0);
/// let markers = MarkerParams::default().by("label").fit(&section, &[])?;
/// let table = tabulate_markers(&markers, Some(5));
/// assert_eq!((table.row_count(), &table.header()[..2]), (15, &["group".into(), "gene".into()][..]));
/// # Ok::<(), tissuegraph_workflows::Error>(())
/// ```
pub struct ResultTable<'a> {
    header: Vec<String>,
    row_count: usize,
    /// The field in a row and a column, for the columns that are not in `text_columns`.
    compute_field: Box<dyn Fn(usize, usize) -> Field<'a> + Send + Sync + 'a>,
    /// The columns whose text the result does not hold, each with its index.
    text_columns: Vec<(usize, Vec<String>)>,
}

impl<'a> ResultTable<'a> {
    fn new(
        header: impl IntoIterator<Item = impl Into<String>>,
        row_count: usize,
        compute_field: impl Fn(usize, usize) -> Field<'a> + Send + Sync + 'a,
    ) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        Self { header, row_count, compute_field: Box::new(compute_field), text_columns: Vec::new() }
    }

    /// Inserts a column of text. `compute_field` is never called with its index.
    fn with_text_column(mut self, column: usize, values: Vec<String>) -> Self {
        self.text_columns.push((column, values));
        self
    }

    /// The columns' names.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// One field. A missing value is empty text or NaN.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn get_field(&self, row: usize, column: usize) -> Field<'_> {
        match self.text_columns.iter().find(|(index, _)| *index == column) {
            Some((_, values)) => Field::Text(&values[row]),
            None => (self.compute_field)(row, column),
        }
    }

    /// The table as a data frame without an index. A column holds strings if any field is text, integers if all fields
    /// are counts, and otherwise floats.
    pub fn to_data_frame(&self) -> DataFrame {
        let mut frame = DataFrame::new(Element::Null);
        for (column, name) in self.header.iter().enumerate() {
            let fields: Vec<_> =
                (0..self.row_count).map(|row| self.get_field(row, column)).collect();
            frame.columns.insert(name.clone(), convert_fields(&fields));
        }
        frame
    }

    /// Writes the table as CSV.
    ///
    /// # Errors
    /// If `output` cannot be written.
    pub fn write_csv(&self, output: &OutputFile) -> Result<(), IoError> {
        let iter_row = |row| (0..self.header.len()).map(move |column| self.get_field(row, column));
        output.write_csv(&self.header, (0..self.row_count).map(iter_row))
    }
}

fn convert_fields(fields: &[Field]) -> Element {
    let to_number = |field: &Field| match *field {
        Field::Text(_) => f64::NAN,
        Field::Number(value) => value,
        Field::Single(value) => value.into(),
        Field::Count(count) => count as f64,
    };
    if fields.iter().any(|field| matches!(field, Field::Text(text) if !text.is_empty())) {
        let strings = fields
            .iter()
            .map(|field| if let Field::Text(text) = *field { text.into() } else { String::new() });
        let strings: Vec<String> = strings.collect();
        let mask = Array::from_bools(strings.iter().map(String::is_empty).collect());
        Element::Nullable { values: Array::from_strings(strings), mask, na_value: NaValue::NaN }
    } else if fields.iter().all(|field| matches!(field, Field::Count(_))) {
        Array::from_numbers(fields.iter().map(|field| to_number(field) as i64).collect()).into()
    } else {
        Array::from_numbers(fields.iter().map(to_number).collect()).into()
    }
}
