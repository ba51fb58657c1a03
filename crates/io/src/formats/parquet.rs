//! Flat Parquet tables, as Visium HD, Xenium and GeoPandas write them. GEO gzips whole files.

use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use parquet::basic::Type;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type,
};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::SchemaDescriptor;
use rayon::prelude::*;
use serde_json::Value;
use tissuegraph_anndata::{ColumnValues, DataFrame, intern_labels};
use tissuegraph_anndata::{check_memory, limits};

use crate::error::{FormatError, PositionError, Result, make_corrupt_error};
use crate::names::is_same_name;
use crate::text::open_decompressed;

/// Reads a table whose index is the first of `keys` that is a column, or else its first column.
pub fn read_parquet(path: &Path, keys: &[&str]) -> Result<DataFrame> {
    catch_decoder_panic(|| read_frame(path, keys))
}

/// The pandas index of a GeoParquet file, and each row's geometry as well-known binary.
pub fn read_geometries(path: &Path) -> Result<(Vec<String>, Vec<Option<ByteArray>>)> {
    catch_decoder_panic(|| {
        let table = ParquetTable::open(path)?;
        let (geo, pandas) = (table.get_metadata("geo"), table.get_metadata("pandas"));
        let name = geo["primary_column"].as_str().unwrap_or("geometry");
        let is_binary =
            |&column: &usize| table.schema().column(column).physical_type() == Type::BYTE_ARRAY;
        let Some(geometry) = table.find_column(name).filter(is_binary) else {
            let encoding = &geo["columns"][name]["encoding"];
            return Err(PositionError::GeometryEncoding(encoding.to_string()).into());
        };
        // pandas stores an index as a column, or a `RangeIndex` as its start and step.
        let index = &pandas["index_columns"][0];
        let ids = match index.as_str().and_then(|name| table.find_column(name)) {
            Some(column) => table.read_names(column)?,
            None => {
                let start = i128::from(index["start"].as_i64().unwrap_or(0));
                let step = i128::from(index["step"].as_i64().unwrap_or(1));
                (0..table.row_count as i128).map(|row| (start + row * step).to_string()).collect()
            }
        };
        Ok((ids, table.read_values::<ByteArrayType, _>(geometry, |bytes| bytes)?))
    })
}

/// The `parquet` crate panics on some corrupt pages.
fn catch_decoder_panic<T>(read: impl FnOnce() -> Result<T> + std::panic::UnwindSafe) -> Result<T> {
    std::panic::catch_unwind(read)
        .unwrap_or_else(|_| Err(make_corrupt_error("a page cannot be decoded")))
}

fn read_frame(path: &Path, keys: &[&str]) -> Result<DataFrame> {
    let table = ParquetTable::open(path)?;
    let schema = table.schema();
    let names: Vec<_> = schema.columns().iter().map(|column| column.path().string()).collect();
    if names.is_empty() || schema.columns().iter().any(|column| column.max_rep_level() > 0) {
        return Err(FormatError::NestedParquet.into());
    }
    let key = keys
        .iter()
        .find_map(|key| names.iter().position(|name| is_same_name(name, key)))
        .unwrap_or(0);
    let read_index = || table.read_names(key);
    let read_named_column =
        |column: usize| Ok((names[column].clone(), table.read_column(column)?.into()));
    let value_columns =
        (0..names.len()).into_par_iter().filter(|&column| column != key).map(read_named_column);
    let (index, columns) = rayon::join(read_index, || value_columns.collect::<Result<Vec<_>>>());
    Ok(DataFrame { columns: columns?.into_iter().collect(), ..DataFrame::from_names(index?) })
}

struct ParquetTable {
    file: SerializedFileReader<Bytes>,
    row_count: usize,
}

impl ParquetTable {
    fn open(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        open_decompressed(path)?.read_to_end(&mut bytes).map_err(make_corrupt_error)?;
        let file_size = bytes.len() as u64;
        let file = SerializedFileReader::new(Bytes::from(bytes)).map_err(make_corrupt_error)?;
        let metadata = file.metadata().file_metadata();
        let row_count = metadata.num_rows() as usize;
        limits::check_declared_size(
            "the table",
            &[row_count, metadata.schema_descr().num_columns()],
            16,
            file_size,
        )?;
        check_memory("the table", row_count * metadata.schema_descr().num_columns() * 16)?;
        let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        for chunk in chunks {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            if [start, chunk.compressed_size()].iter().any(|&bytes| bytes as u64 > file_size) {
                return Err(make_corrupt_error(
                    "a column chunk extends beyond the end of the file",
                ));
            }
        }
        Ok(Self { file, row_count })
    }

    fn schema(&self) -> &SchemaDescriptor {
        self.file.metadata().file_metadata().schema_descr()
    }

    /// The JSON document under `key` in the file's metadata, or `null`.
    fn get_metadata(&self, key: &str) -> Value {
        let entries = self.file.metadata().file_metadata().key_value_metadata();
        let entry = entries.into_iter().flatten().find(|entry| entry.key == key);
        entry.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok()).unwrap_or_default()
    }

    fn find_column(&self, name: &str) -> Option<usize> {
        self.schema().columns().iter().position(|column| column.path().string() == name)
    }

    fn read_names(&self, column: usize) -> Result<Vec<String>> {
        match self.schema().column(column).physical_type() {
            Type::BYTE_ARRAY => {
                Ok(self.read_strings(column)?.into_iter().map(Option::unwrap_or_default).collect())
            }
            _ => self.read_column(column).map(|values| values.to_strings()),
        }
    }

    fn read_column(&self, column: usize) -> Result<ColumnValues> {
        let to_floats = |values: Vec<Option<f64>>| {
            ColumnValues::Floats(
                values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect(),
            )
        };
        Ok(match self.schema().column(column).physical_type() {
            Type::BOOLEAN => {
                ColumnValues::Booleans(self.read_values::<BoolType, _>(column, |flag| flag)?)
            }
            Type::INT32 => {
                ColumnValues::Integers(self.read_values::<Int32Type, _>(column, i64::from)?)
            }
            Type::INT64 => {
                ColumnValues::Integers(self.read_values::<Int64Type, _>(column, |value| value)?)
            }
            Type::FLOAT => to_floats(self.read_values::<FloatType, _>(column, f64::from)?),
            Type::DOUBLE => to_floats(self.read_values::<DoubleType, _>(column, |value| value)?),
            Type::BYTE_ARRAY => ColumnValues::Labels(intern_labels(self.read_strings(column)?)),
            other => {
                let column = self.schema().column(column).path().string();
                return Err(
                    FormatError::ParquetType { column, physical_type: other.to_string() }.into()
                );
            }
        })
    }

    fn read_strings(&self, column: usize) -> Result<Vec<Option<String>>> {
        self.read_values::<ByteArrayType, _>(column, |text| {
            String::from_utf8_lossy(text.data()).into_owned()
        })
    }

    fn read_values<T: DataType, V>(
        &self,
        column: usize,
        convert: impl Fn(T::T) -> V,
    ) -> Result<Vec<Option<V>>> {
        const BATCH_SIZE: usize = 1 << 14;
        let max_level = self.schema().column(column).max_def_level();
        let (mut column_values, mut levels, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for group in 0..self.file.num_row_groups() {
            let reader =
                self.file.get_row_group(group).and_then(|group| group.get_column_reader(column));
            let mut reader = get_typed_column_reader::<T>(reader.map_err(make_corrupt_error)?);
            while column_values.len() <= self.row_count
                && let (batch_length @ 1.., ..) = reader
                    .read_records(BATCH_SIZE, Some(&mut levels), None, &mut values)
                    .map_err(make_corrupt_error)?
            {
                levels.resize(batch_length, max_level);
                let mut values = values.drain(..).map(&convert);
                column_values.extend(
                    levels
                        .drain(..)
                        .map(|level| if level == max_level { values.next() } else { None }),
                );
            }
        }
        if column_values.len() == self.row_count {
            Ok(column_values)
        } else {
            Err(make_corrupt_error("a column's length differs from the table's row count"))
        }
    }
}
