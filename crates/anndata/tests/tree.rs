//! Builds, writes and reads trees through the public interface.

use std::path::Path;

use serde_json::json;
use tissuegraph_anndata::{
    AnnData, AnnDataError, AnnDataSlot, Array, ColumnValues, DataFrame, Element, NumberType,
    OutputFile, SparseArray, SparseFormat, zarr,
};
use tissuegraph_data::Labels;
use tissuegraph_data::ndarray::array;

fn make_frame(names: &str) -> DataFrame {
    DataFrame::from_names(names.chars().map(String::from).collect())
}

fn write_and_read(data: &AnnData, directory: &Path) -> Result<AnnData, AnnDataError> {
    let output = OutputFile::new(directory.join("data.h5ad"), false, &[])?;
    data.write_h5ad(&output)?;
    AnnData::read_h5ad(output.path())
}

#[test]
fn every_kind_of_element_round_trips() {
    // Column 0 has a duplicate entry, and column 1 has unsorted indices.
    let matrix = SparseArray::new(
        SparseFormat::Csc,
        (3, 2),
        Array::from_numbers(vec![1u16, 2, 5, 4]),
        Array::from_numbers(vec![0i64, 0, 2, 1]),
        Array::from_numbers(vec![0i64, 2, 4]),
    );
    let columns = [
        ("layer", ColumnValues::Labels(Labels::from_names([Some("L2/3"), None, Some("WM")]))),
        ("count", ColumnValues::Integers(vec![Some(i64::MAX), None, Some(-1)])),
        ("is_doublet", ColumnValues::Booleans(vec![None, Some(true), Some(false)])),
        ("score", ColumnValues::Floats(vec![0.5, 1.5, 2.5])),
    ];
    let params = json!({"seed": 7, "method": {"name": "umap"}});
    let mut data = AnnData::new(Some(matrix.into()), make_frame("abc"), make_frame("xy"));
    for (name, values) in columns.clone() {
        data.slot_mut(AnnDataSlot::Obs).insert(name.into(), values.into());
    }
    data.obsm.insert("table".into(), data.obs.clone().into());
    data.insert_uns(&["run"], "params", Element::from_json(&params));

    let directory = tempfile::tempdir().unwrap();
    let actual = write_and_read(&data, directory.path()).unwrap();
    let x = actual.x.as_ref().unwrap();
    assert_eq!(x.get_matrix_values().unwrap().number_type(), Some(NumberType::U16));
    assert_eq!(x.to_csr::<f32>().unwrap().to_dense(), array![[3.0, 0.0], [0.0, 4.0], [0.0, 5.0]]);
    for frame in [&actual.obs, actual.obsm["table"].as_data_frame().unwrap()] {
        assert_eq!(*frame.read_index().unwrap(), ["a", "b", "c"]);
        for (name, expected) in &columns {
            assert_eq!(frame.read_column(name).unwrap(), *expected);
        }
    }
    assert_eq!(actual.get_uns(&["run", "params"]).unwrap().to_json().unwrap(), params);
}

#[test]
fn array_borrows_the_bytes_of_its_owner() {
    let bytes: Vec<u8> = [1.5f32, 2.5].into_iter().flat_map(f32::to_le_bytes).collect();
    let address = bytes.as_ptr();
    let array = Array::from_owner(bytes, NumberType::F32, |bytes| bytes);
    assert_eq!(array.as_bytes().unwrap().as_ptr(), address);
    assert_eq!(array.to_vec::<f64>().unwrap(), [1.5, 2.5]);
}

#[test]
fn tree_with_mismatched_shapes_is_not_written() {
    let mut data = AnnData::new(None, make_frame("abc"), make_frame("xy"));
    data.obsm.insert("X_pca".into(), Array::from_numbers(vec![0f32; 4]).with_shape(&[2, 2]).into());
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(
        write_and_read(&data, directory.path()).unwrap_err().cause().to_string(),
        r#"obsm["X_pca"] has the shape [2, 2], expected one that starts with [3]"#
    );
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn truncated_chunk_error_names_the_array_chunk_and_sizes() {
    let store = tempfile::tempdir().unwrap();
    let directory = store.path().join("X/indices");
    std::fs::create_dir_all(&directory).unwrap();
    for group in [store.path(), &store.path().join("X")] {
        std::fs::write(group.join(".zgroup"), r#"{"zarr_format": 2}"#).unwrap();
    }
    let metadata = json!({"zarr_format": 2, "shape": [4096], "chunks": [1024], "dtype": "<i4"});
    std::fs::write(directory.join(".zarray"), metadata.to_string()).unwrap();
    std::fs::write(directory.join("3"), [0; 1024]).unwrap();

    let indices = zarr::read(store.path()).unwrap().get_array("X/indices").unwrap();
    let message = indices.to_vec::<i32>().unwrap_err().to_string();
    assert!(message.contains("X/indices chunk 3: expected 4096 bytes, decoded 1024"), "{message}");
}

#[test]
fn existing_output_has_a_hint_that_names_force() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let hint = OutputFile::new(file.path(), false, &[]).unwrap_err().hint().unwrap();
    assert!(hint.to_string().contains("`force`"));
}
