//! Parallel parsers for text formats, and the CSV writer.

mod blocks;
mod columns;
mod counts;
mod delimited;
mod gene_sets;
mod matrix_market;
mod number_format;
mod writer;

pub use blocks::{Block, GZIP_MAGIC, TextFile, open_decompressed};
pub use columns::{MISSING_VALUES, is_number, is_text, read_table};
pub use counts::read_counts;
pub use delimited::DelimitedTable;
pub use gene_sets::read_gene_sets;
pub use matrix_market::read_matrix_market;
pub use writer::{Field, WriteCsv};
