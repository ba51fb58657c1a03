//! Writes CSV files with protection against spreadsheet formula injection.

use std::fmt::Write;

use tissuegraph_data::Column;

use crate::OutputFile;
use crate::error::Result;

/// One field of a CSV file. `From` converts text, numbers and `Option`s of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    /// Text. It gets a leading `'` if a spreadsheet would evaluate it as a formula.
    Text(&'a str),
    /// A double-precision number. NaN is written as an empty field.
    Number(f64),
    /// A single-precision number, without the extra digits that conversion to `f64` would add.
    Single(f32),
    /// A non-negative integer.
    Count(usize),
}

macro_rules! impl_field_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Field<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}
impl_field_from!(&'a str => Text, &'a String => Text, f64 => Number, f32 => Single, usize => Count);

impl<'a, T: Into<Field<'a>>> From<Option<T>> for Field<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Text(""), Into::into)
    }
}

impl<'a> Field<'a> {
    /// The value of `column` in `row`.
    pub fn from_column(column: &'a Column, row: usize) -> Self {
        match column {
            Column::Numbers(values) => values[row].into(),
            Column::Labels(labels) => {
                labels.codes()[row].map(|code| &labels.names()[code as usize]).into()
            }
        }
    }

    fn render(self, output: &mut String) -> std::fmt::Result {
        // Tiny p-values would otherwise be written with hundreds of zeros.
        let is_decimal_range = |value: f64| value == 0.0 || (1e-5..1e16).contains(&value.abs());
        match self {
            Self::Text(text) if is_formula(text) => write!(output, "'{text}"),
            Self::Text(text) => output.write_str(text),
            Self::Number(value) if value.is_nan() => Ok(()),
            Self::Single(value) if value.is_nan() => Ok(()),
            Self::Number(value) if is_decimal_range(value) => write!(output, "{value}"),
            Self::Single(value) if is_decimal_range(value.into()) => write!(output, "{value}"),
            Self::Number(value) => write!(output, "{value:e}"),
            Self::Single(value) => write!(output, "{value:e}"),
            Self::Count(value) => write!(output, "{value}"),
        }
    }
}

fn is_formula(text: &str) -> bool {
    let is_signed_number = || text.parse().is_ok_and(f64::is_finite);
    text.len() > 1
        && text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !is_signed_number()
        && !is_coordinate_name(text)
}

/// Whether this is a name such as `-3033x2825`, which spots named by their coordinates have. No formula starts with a
/// number that is directly followed by a letter or an underscore.
fn is_coordinate_name(text: &str) -> bool {
    let unsigned = text
        .strip_prefix('-')
        .filter(|suffix| suffix.starts_with(|first: char| first.is_ascii_digit()));
    let suffix = unsigned
        .unwrap_or_default()
        .trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    suffix.starts_with(['x', '_'])
        && suffix[1..]
            .chars()
            .all(|character| character.is_ascii_digit() || "x_.-".contains(character))
}

/// Writes an [`OutputFile`] as CSV.
pub trait WriteCsv {
    /// Writes a CSV file.
    ///
    /// # Errors
    /// If the file cannot be written, or the rows differ in length.
    ///
    /// ```
    /// # use tissuegraph_io::{Field, OutputFile, WriteCsv};
    /// # let directory = tempfile::tempdir()?;
    /// let output = OutputFile::new(directory.path().join("genes.csv"), false, &[])?;
    /// output.write_csv(["gene", "p"], [[Field::from("=1+1"), Field::from(1e-30)]])?;
    /// assert_eq!(std::fs::read_to_string(output.path())?, "gene,p\n'=1+1,1e-30\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn write_csv<'a>(
        &self,
        header: impl IntoIterator<Item = impl AsRef<str>>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = Field<'a>>>,
    ) -> Result<()>;
}

impl WriteCsv for OutputFile {
    fn write_csv<'a>(
        &self,
        header: impl IntoIterator<Item = impl AsRef<str>>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = Field<'a>>>,
    ) -> Result<()> {
        Ok(self.write_with(|file| {
            let (mut writer, mut text) = (csv::Writer::from_writer(file), String::new());
            let mut write_field = |writer: &mut csv::Writer<_>, field: Field| {
                text.clear();
                field.render(&mut text).map_err(std::io::Error::other)?;
                std::io::Result::Ok(writer.write_field(&text)?)
            };
            for name in header {
                write_field(&mut writer, Field::Text(name.as_ref()))?;
            }
            writer.write_record(None::<&str>)?;
            for row in rows {
                row.into_iter().try_for_each(|field| write_field(&mut writer, field))?;
                writer.write_record(None::<&str>)?;
            }
            writer.flush()
        })?)
    }
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn coordinate_names_are_not_formulas() {
        assert!(!["-3033x2825", "-1.5x-2.5", "-12_40", "-1e5"].into_iter().any(is_formula));
        assert!(
            ["-1-2", "-1x+SUM(A1)", "-x1", "-1_2|cmd", "=1x2", "+1x2"].into_iter().all(is_formula)
        );
    }
}
