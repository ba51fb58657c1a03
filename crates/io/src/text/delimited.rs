//! Delimited tables: separator and header detection, and parallel parsing of records.

use std::path::Path;

use csv::ByteRecord;

use super::{Block, TextFile};
use crate::error::{LineError, Result, TableError, make_corrupt_error};
use crate::names::find_name;

/// A delimited table, positioned after its title and comment lines.
pub struct DelimitedTable {
    file: TextFile,
    pub separator: u8,
    /// The first row, which is the header unless [`Self::without_header`] is called.
    pub header: Vec<String>,
    /// The lines before the header.
    pub preamble: String,
    /// The first field of each of the first rows after the header.
    pub first_names: Vec<String>,
    /// The row after the header; empty if there is none.
    pub second_row: Vec<String>,
    header_bytes: usize,
}

/// One row of a table.
pub struct Record<'a> {
    fields: &'a ByteRecord,
    has_decimal_comma: bool,
}

fn create_reader(bytes: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).from_reader(bytes)
}

fn is_blank(record: &ByteRecord) -> bool {
    record.as_slice().iter().all(u8::is_ascii_whitespace)
}

fn get_offset(record: &ByteRecord) -> usize {
    record.position().map_or(0, |position| position.byte() as usize)
}

fn has_number(record: &ByteRecord) -> bool {
    let record = Record { fields: record, has_decimal_comma: true };
    (0..record.fields.len()).any(|column| record.parse_number(column).is_some())
}

/// The first rows that are neither blank nor comments, and their most frequent field count.
fn sample_rows(head: &[u8], separator: u8) -> (Vec<ByteRecord>, usize) {
    let rows = create_reader(head, separator).into_byte_records().map_while(Result::ok);
    let rows = rows.filter(|row| !is_blank(row));
    let rows = rows.skip_while(|row| row[0].starts_with(b"#")).take(40);
    // Three rows suffice for a table with a column for each spot.
    let mut wide_row_count = 0;
    let is_within_limit = |row: &ByteRecord| {
        wide_row_count += usize::from(row.len() > 10_000);
        wide_row_count <= 3
    };
    let rows: Vec<_> = rows.take_while(is_within_limit).collect();
    let count_rows = |width: &usize| rows.iter().filter(|row| row.len() == *width).count();
    let width = rows.iter().map(ByteRecord::len).max_by_key(count_rows).unwrap_or(0);
    (rows, width)
}

impl DelimitedTable {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with_separators(path, b"\t;,| ")
    }

    /// Opens a table that may have a single column of names or paths, so a space is not a separator.
    pub fn open_list(path: &Path) -> Result<Self> {
        Self::open_with_separators(path, b"\t;,")
    }

    /// Uses the first of `separators` that splits most rows. Commas follow tabs and semicolons, since in those tables
    /// they may be decimal marks.
    fn open_with_separators(path: &Path, separators: &[u8]) -> Result<Self> {
        let file = TextFile::open(path)?;
        let splits_rows = |separator: &u8| sample_rows(&file.head.bytes, *separator).1 > 1;
        let separator = separators.iter().copied().find(splits_rows).unwrap_or(b',');
        Self::detect_header(file, separator)
    }

    fn detect_header(mut file: TextFile, separator: u8) -> Result<Self> {
        let head = &file.head.bytes;
        let (rows, width) = sample_rows(head, separator);

        // R omits the header's first field; some programs end each row with a separator.
        let is_short_header = |index: usize| {
            rows[index].len() + 1 == width && rows.get(index + 1).is_some_and(has_number)
        };
        let is_title = |index: usize| match &rows[index] {
            row if row.len() == width => width > 1 && row.iter().skip(1).all(<[u8]>::is_empty),
            row => !is_short_header(index) && (row.len() == 1 || !has_number(row)),
        };
        let header_index = (0..rows.len()).find(|&index| !is_title(index));
        let header_index = header_index.ok_or(TableError::Empty)?;
        let read_fields = |row: &ByteRecord, column_count: usize| {
            let record = Record { fields: row, has_decimal_comma: false };
            let fields = (0..column_count).map(|column| record.read_text(column).map(String::from));
            fields
                .collect::<Result<Vec<_>, _>>()
                .map_err(|cause| file.head.make_error(get_offset(row), cause))
        };
        let mut header = read_fields(&rows[header_index], rows[header_index].len())?;
        let data_rows = &rows[header_index + 1..];
        if is_short_header(header_index)
            && !data_rows.iter().all(|row| row[row.len() - 1].is_empty())
        {
            header.insert(0, String::new());
        }
        let is_used = |index: usize| {
            data_rows.iter().any(|row| row.get(index).is_some_and(|field| !field.is_empty()))
        };
        while header.len() > 1 && header[header.len() - 1].is_empty() && !is_used(header.len() - 1)
        {
            header.pop();
        }
        let first_names =
            data_rows.iter().map(|row| read_fields(row, 1)).collect::<Result<Vec<_>>>()?.concat();
        let second_row =
            data_rows.first().map_or(Ok(Vec::new()), |row| read_fields(row, row.len()))?;
        let start = get_offset(&rows[header_index]);
        let header_bytes = data_rows.first().map_or(head.len(), get_offset) - start;
        let preamble = String::from_utf8_lossy(&head[..start]).into_owned();
        file.head.skip(start);
        Ok(Self { file, separator, header, preamble, first_names, second_row, header_bytes })
    }

    /// The table whose header is this one's second row.
    pub fn skip_header(mut self) -> Result<Self> {
        self.file.head.skip(self.header_bytes);
        Self::detect_header(self.file, self.separator)
    }

    /// Treats the first row as data. Columns beyond `names` are numbered.
    pub fn without_header(mut self, names: &[&str]) -> Self {
        for (index, name) in self.header.iter_mut().enumerate() {
            *name = names
                .get(index)
                .map_or_else(|| format!("column_{}", index + 1), |&name| name.into());
        }
        self.header_bytes = 0;
        self
    }

    /// The index of the first of `names` that is a column, ignoring case, spaces and punctuation.
    pub fn find_column(&self, names: &[&str]) -> Option<usize> {
        find_name(self.header.iter(), names)
    }

    pub fn require_column(&self, names: &[&str]) -> Result<usize> {
        self.find_column(names).ok_or_else(|| {
            TableError::MissingColumn { column: names[0].into(), columns: self.header.clone() }
                .into()
        })
    }

    /// Passes each block's records to `parse` with a default state, in parallel, and folds the finished states in
    /// order.
    pub fn parse<S: Default, T: Send>(
        mut self,
        parse: impl Fn(&mut S, &Record) -> Result<(), LineError> + Sync,
        finish: impl Fn(S) -> T + Sync,
        fold: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        self.file.head.skip(self.header_bytes);
        let (separator, width) = (self.separator, self.header.len());
        // Each of these may have a field for every spot.
        drop((self.header, self.second_row));
        let parse_block = |block: &Block| {
            let (mut state, mut fields) = (S::default(), ByteRecord::new());
            let mut reader = create_reader(&block.bytes, separator);
            while reader.read_byte_record(&mut fields).map_err(make_corrupt_error)? {
                if is_blank(&fields) {
                    continue;
                }
                let field_count = fields.len();
                let parsed = if field_count < width
                    || (width..field_count).any(|index| !fields[index].is_empty())
                {
                    Err(LineError::FieldCount { expected: width, actual: field_count })
                } else {
                    parse(
                        &mut state,
                        &Record { fields: &fields, has_decimal_comma: separator == b';' },
                    )
                };
                parsed.map_err(|cause| block.make_error(get_offset(&fields), cause))?;
            }
            Ok(finish(state))
        };
        self.file.parse(parse_block, fold)
    }
}

impl Record<'_> {
    #[inline]
    pub fn bytes(&self, column: usize) -> &[u8] {
        &self.fields[column]
    }

    pub fn read_text(&self, column: usize) -> Result<&str, LineError> {
        let text = str::from_utf8(self.bytes(column)).map(str::trim);
        text.map_err(|_| LineError::NotUtf8)
    }

    #[inline]
    pub fn parse_number(&self, column: usize) -> Option<f64> {
        let digits = self.bytes(column);
        if (1..16).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit) {
            return Some(
                digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')) as f64
            );
        }
        match self.read_text(column).ok()? {
            text if self.has_decimal_comma && text.contains(',') => {
                text.replace(',', ".").parse().ok()
            }
            text => text.parse().ok(),
        }
    }

    /// Parses a field that must be a finite number.
    #[inline]
    pub fn parse_finite(&self, column: usize) -> Result<f64, LineError> {
        self.parse_number(column).filter(|value| value.is_finite()).ok_or_else(|| {
            let value = String::from_utf8_lossy(self.bytes(column)).into_owned();
            LineError::NotANumber { value, column_number: column + 1 }
        })
    }
}
