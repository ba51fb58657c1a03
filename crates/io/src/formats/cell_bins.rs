//! Stereo-seq's cell-bin GEF files: counts by segmented cell.

use serde_json::json;
use tissuegraph_anndata::{AnnData, Array, DataFrame, Element, Node, SparseArray, SparseFormat};

use super::stereo_seq::{get_field, make_dataset, make_gene_table};
use crate::error::Result;

/// `cell` has each cell's centre and its offset in `cellExp`, which lists gene indices and counts. The offsets,
/// indices and counts form a CSR matrix.
pub fn read_cell_bins(root: &Node) -> Result<AnnData> {
    let get_cell_field = |name| get_field(root, "cellBin/cell", name);
    let get_entry_field = |name| get_field(root, "cellBin/cellExp", name);
    let (x, y) = (get_cell_field("x")?.to_vec::<f64>()?, get_cell_field("y")?.to_vec::<f64>()?);
    // Without an `id` field, a cell is identified by its row.
    let ids = get_cell_field("id").map_or_else(|_| Ok((0..x.len()).collect()), |id| id.to_vec())?;
    let mut obs = DataFrame::from_names(ids.iter().map(usize::to_string).collect());
    for name in ["area", "dnbCount"] {
        obs.columns.extend(get_cell_field(name).ok().map(|column| (name.into(), column.into())));
    }
    let var = make_gene_table(root, "cellBin/gene")?;

    let (data, indices) = (get_entry_field("count")?, get_entry_field("geneID")?);
    let mut offsets = get_cell_field("offset")?.to_vec::<usize>()?;
    offsets.push(data.len());
    let (shape, indptr) = ((obs.len(), var.len()), Array::from_numbers(offsets));
    let stored = SparseArray::new(SparseFormat::Csr, shape, data, indices, indptr);
    let counts = Element::from(stored).to_csr()?;

    let offset = ["offsetX", "offsetY"].map(|name| {
        let values = root.attributes.get(name).and_then(|value| value.to_vec::<i64>().ok());
        values.and_then(|mut values| values.pop()).unwrap_or_default()
    });
    let positions = x.into_iter().zip(y).flat_map(|(x, y)| [x, y]).collect();
    Ok(make_dataset(counts, obs, var, positions, &json!({"bin_type": "cell", "offset": offset})))
}
