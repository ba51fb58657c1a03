//! Matrix Market coordinate files.

use std::path::Path;

use tissuegraph_anndata::CooBuilder;
use tissuegraph_data::SparseMatrix;

use super::{Block, TextFile};
use crate::error::{FormatError, LineError, Result, make_corrupt_error};

/// Reads a genes × spots file, or a spots × genes file if only that shape matches, as spots × genes.
pub fn read_matrix_market(
    path: &Path,
    (spot_count, gene_count): (usize, usize),
) -> Result<SparseMatrix> {
    let mut file = TextFile::open(path)?;
    let ([row_count, column_count, declared_count], has_values) = parse_header(&mut file.head)?;
    let is_transposed = (row_count, column_count) == (gene_count, spot_count);
    if !is_transposed && (row_count, column_count) != (spot_count, gene_count) {
        return Err(FormatError::MatrixMarketShape {
            shape: (row_count, column_count),
            gene_count,
            spot_count,
        }
        .into());
    }
    let parse_block = |block: &Block| {
        let (mut entries, mut cursor) =
            (CooBuilder::default(), Cursor { bytes: &block.bytes, offset: 0 });
        while cursor.seek_next_line() {
            let start = cursor.offset;
            let (row, column) = (cursor.parse_index(row_count), cursor.parse_index(column_count));
            let value = if has_values { cursor.parse_number() } else { Some(1.0) };
            match (row, column, value) {
                (Some(row), Some(column), Some(value)) if cursor.read_token().is_empty() => {
                    let (spot, gene) = if is_transposed { (column, row) } else { (row, column) };
                    entries.push(spot, gene, value as f32);
                }
                _ => {
                    let cause = LineError::InvalidMatrixEntry { shape: (row_count, column_count) };
                    return Err(block.make_error(start, cause));
                }
            }
        }
        Ok(entries)
    };
    let mut builder = CooBuilder::default();
    let make_count_error = |actual| {
        make_corrupt_error(format!(
            "the header declares {declared_count} entries, but the file has {actual}"
        ))
    };
    file.parse(parse_block, |entries| match builder.len() + entries.len() > declared_count {
        true => Err(make_count_error("more".into())),
        false => Ok(builder.append(entries)?),
    })?;
    if builder.len() < declared_count {
        return Err(make_count_error(builder.len().to_string()));
    }
    Ok(builder.finish((spot_count, gene_count))?)
}

/// Removes the header. Returns the numbers of rows, columns and entries, and whether entries have values.
fn parse_header(head: &mut Block) -> Result<([usize; 3], bool)> {
    let banner = head.bytes.trim_ascii_start().split(|byte| b"\r\n".contains(byte)).next();
    let banner = String::from_utf8_lossy(banner.unwrap_or_default()).to_lowercase();
    let words: Vec<_> = banner.split_whitespace().collect();
    let [
        "%%matrixmarket",
        "matrix",
        "coordinate",
        field_type @ ("integer" | "real" | "double" | "pattern"),
        "general",
    ] = words[..]
    else {
        return Err(FormatError::MatrixMarketBanner { banner }.into());
    };
    let mut cursor = Cursor { bytes: &head.bytes, offset: 0 };
    cursor.seek_next_line();
    let sizes =
        [(); 3].map(|()| cursor.parse_number().filter(|size| *size >= 0.0 && size.fract() == 0.0));
    let [Some(row_count), Some(column_count), Some(entries)] = sizes else {
        return Err(make_corrupt_error(
            "the header lacks the numbers of rows, columns and entries",
        ));
    };
    head.skip(cursor.offset);
    Ok(([row_count, column_count, entries].map(|size| size as usize), field_type != "pattern"))
}

struct Cursor<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn skip_while(&mut self, predicate: impl Fn(u8) -> bool) {
        while self.bytes.get(self.offset).is_some_and(|&byte| predicate(byte)) {
            self.offset += 1;
        }
    }

    /// Advances past line terminators, empty lines and comments. Returns `false` at the end of the block.
    #[inline]
    fn seek_next_line(&mut self) -> bool {
        loop {
            self.skip_while(|byte| byte.is_ascii_whitespace());
            match self.bytes.get(self.offset) {
                Some(b'%') => self.skip_while(|byte| !b"\r\n".contains(&byte)),
                next => return next.is_some(),
            }
        }
    }

    /// The line's next token, which is empty at the end of the line.
    #[inline]
    fn read_token(&mut self) -> &'a [u8] {
        self.skip_while(|byte| byte == b' ' || byte == b'\t');
        let start = self.offset;
        self.skip_while(|byte| !byte.is_ascii_whitespace());
        &self.bytes[start..self.offset]
    }

    /// The fast path for unsigned integers, which nearly all numbers are.
    #[inline]
    fn parse_digits(&mut self) -> Option<u64> {
        let start = self.offset + usize::from(self.bytes.get(self.offset) == Some(&b' '));
        let (mut end, mut value) = (start, 0u64);
        while let Some(digit @ b'0'..=b'9') = self.bytes.get(end) {
            (end, value) = (end + 1, value.wrapping_mul(10).wrapping_add((digit - b'0').into()));
        }
        let is_token_end = self.bytes.get(end).is_none_or(u8::is_ascii_whitespace);
        ((1..16).contains(&(end - start)) && is_token_end).then(|| {
            self.offset = end;
            value
        })
    }

    #[inline]
    fn parse_number(&mut self) -> Option<f64> {
        match self.parse_digits() {
            Some(integer) => Some(integer as i64 as f64),
            None => str::from_utf8(self.read_token()).ok()?.parse().ok(),
        }
    }

    /// Parses an index in `1..=length`, and returns it zero-based.
    #[inline]
    fn parse_index(&mut self, length: usize) -> Option<u32> {
        // R writes 100000 as 1e+05.
        let to_integer = |number: f64| (number.fract() == 0.0).then_some(number as u64);
        let index = self.parse_digits().or_else(|| self.parse_number().and_then(to_integer))?;
        (1..=length as u64).contains(&index).then(|| index as u32 - 1)
    }
}
