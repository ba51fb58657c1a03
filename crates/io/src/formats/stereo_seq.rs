//! Stereo-seq's GEM text and square-bin GEF files: a count for each gene and point, summed in bins.

use std::path::Path;

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};
use tissuegraph_anndata::limits;
use tissuegraph_anndata::{AnnData, Array, DataFrame, Element, Node};
use tissuegraph_data::{Note, Platform, SparseMatrix};

use super::bins::{Bins, Point};
use super::totals::ensure_no_totals;
use super::{ReadContext, files};
use crate::Bin;
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::SPATIAL;
use crate::error::{FormatError, Result, UnsupportedFormat, make_corrupt_error};
use crate::text::DelimitedTable;

const DEFAULT_BIN_POINTS: u32 = 50;
/// The names of the count column that identify a GEM file.
const GEM_COUNT_COLUMNS: [&str; 3] = ["MIDCount", "MIDCounts", "UMICount"];
/// Its other names, in converted files.
const GENERIC_COUNT_COLUMNS: [&str; 2] = ["count", "values"];

/// The genes' ids and names, indexed in order of first occurrence.
type GeneIndex = IndexSet<(String, String), FxBuildHasher>;

/// A bin's name and position are those of its minimum corner. The chip's offset is stored, but not added.
fn make_binned_dataset(
    bins: Bins,
    var: DataFrame,
    size: &BinSize,
    offset: [Option<i64>; 2],
) -> Result<AnnData> {
    let corners = bins
        .coordinates
        .iter()
        .map(|bin| bin.map(|coordinate| i64::from(coordinate) * i64::from(size.divisor)));
    let obs = DataFrame::from_names(corners.clone().map(|[x, y]| format!("{x}_{y}")).collect());
    let positions = corners.flatten().map(|coordinate| coordinate as f64).collect();
    let metadata =
        json!({"bin_size": size.points, "offset": offset.map(Option::unwrap_or_default)});
    Ok(make_dataset(bins.finish(var.len())?, obs, var, positions, &metadata))
}

/// `positions` is a row-major spots × 2 array, and `chip_metadata` becomes `uns["stereo_seq"]`.
pub fn make_dataset(
    counts: SparseMatrix,
    obs: DataFrame,
    var: DataFrame,
    positions: Vec<f64>,
    chip_metadata: &Value,
) -> AnnData {
    let positions = Array::from_numbers(positions).with_shape(&[obs.len(), 2]);
    let mut data = AnnData::new(Some(counts.into()), obs, var);
    data.obsm.insert(SPATIAL.into(), positions.into());
    data.insert_uns(&[], "stereo_seq", Element::from_json(chip_metadata));
    data.update_metadata(|metadata| metadata.platform = Some(Platform::StereoSeq));
    data
}

/// The field `name` of the list of records at `path` in a GEF file.
pub fn get_field(root: &Node, path: &str, name: &str) -> Result<Array> {
    let field =
        root.get_array(path)?.get_field(name).filter(|field| field.shape.len() == 1).cloned();
    field.ok_or_else(|| make_corrupt_error(format!("{path} lacks the field \"{name}\"")))
}

/// `var` from the gene records at `path` in a GEF file.
pub fn make_gene_table(root: &Node, path: &str) -> Result<DataFrame> {
    let names = get_field(root, path, "geneName").or_else(|_| get_field(root, path, "gene"))?;
    Ok(make_var(names, get_field(root, path, "geneID").ok()))
}

struct BinSize {
    /// The side length of a bin, in capture points.
    points: u32,
    /// The divisor of the file's coordinates: 1 if the file is already binned.
    divisor: i32,
}

impl BinSize {
    #[inline]
    fn make_point(&self, position: [i32; 2], gene: usize, count: f32) -> Point {
        Point {
            bin: position.map(|coordinate| coordinate.div_euclid(self.divisor)),
            gene: gene as u32,
            count,
        }
    }

    /// `stored_sizes` are the bin sizes in the file. Any size can be computed from size 1.
    fn select(stored_sizes: &[u32], context: &mut ReadContext) -> Result<Self> {
        context.has_bins = true;
        let points = match (context.options.bin, stored_sizes) {
            (Some(Bin::Points(points)), _) | (None, &[points @ (2..)]) => points,
            (Some(bin @ Bin::Microns(_)), _) => {
                return Err(FormatError::BinUnit(bin).into());
            }
            (None, _) => DEFAULT_BIN_POINTS,
        };
        if context.options.bin.is_none() {
            let message = format!("bin{points} is used");
            context.notes.push(Note::with_hint(message, "{bin} chooses another size"));
        }
        match i32::try_from(points) {
            Ok(divisor @ 1..) if stored_sizes.contains(&1) => Ok(Self { points, divisor }),
            _ if stored_sizes.contains(&points) => Ok(Self { points, divisor: 1 }),
            _ => Err(FormatError::UnavailableBin {
                requested: Bin::Points(points),
                available: stored_sizes.iter().copied().map(Bin::Points).collect(),
            }
            .into()),
        }
    }
}

fn make_var(names: Array, ids: Option<Array>) -> DataFrame {
    let mut var = DataFrame::new(names);
    var.columns.extend(ids.map(|ids| ("gene_ids".into(), ids.into())));
    var
}

/// Whether a table has the columns of a GEM file, whatever its file name.
pub fn is_gem(table: &DelimitedTable) -> bool {
    table.find_column(&GEM_COUNT_COLUMNS).is_some() && table.find_column(&["geneID"]).is_some()
}

pub fn read_gem(path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let table = DelimitedTable::open(path)?;
    let preamble = table.preamble.to_lowercase();
    let get_header_value = |name: &str| {
        let value = preamble.lines().find_map(|line| {
            line.trim_start_matches(['"', '#']).strip_prefix(name)?.strip_prefix('=')
        });
        value.map(|value| {
            value.trim_matches(|character: char| !character.is_alphanumeric() && character != '-')
        })
    };
    if get_header_value("bintype") == Some("cellbin") || table.find_column(&["CellID"]).is_some() {
        return Err(UnsupportedFormat::CellBinGem.into());
    }
    let size = BinSize::select(
        &[get_header_value("binsize").and_then(|size| size.parse().ok()).unwrap_or(1)],
        context,
    )?;
    let id = table.require_column(&["geneID", "gene", "geneName"])?;
    let name = table.find_column(&["geneName"]).unwrap_or(id);
    let (x, y) = (table.require_column(&["x"])?, table.require_column(&["y"])?);
    let count = table.require_column(&[&GEM_COUNT_COLUMNS[..], &GENERIC_COUNT_COLUMNS].concat())?;

    let (mut bins, mut all_genes) = (Bins::default(), GeneIndex::default());
    table.parse(
        |(points, genes, gene): &mut (Vec<_>, GeneIndex, usize), record| {
            if genes
                .get_index(*gene)
                .is_none_or(|previous| previous.0.as_bytes() != record.bytes(id))
            {
                *gene = genes
                    .insert_full((record.read_text(id)?.into(), record.read_text(name)?.into()))
                    .0;
            }
            let position = [record.parse_finite(x)?, record.parse_finite(y)?]
                .map(|coordinate| coordinate as i32);
            points.push(size.make_point(position, *gene, record.parse_finite(count)? as f32));
            Ok(())
        },
        |block| block,
        |(mut points, genes, _)| {
            let gene_indices: Vec<_> =
                genes.into_iter().map(|gene| all_genes.insert_full(gene).0 as u32).collect();
            limits::check_limit("genes", all_genes.len(), limits::MAX_VAR_COUNT)?;
            points.iter_mut().for_each(|point| point.gene = gene_indices[point.gene as usize]);
            bins.add(&points)
        },
    )?;
    let (ids, names): (Vec<_>, _) = all_genes.into_iter().unzip();
    ensure_no_totals(&ids)?;
    let var = make_var(Array::from_strings(names), (name != id).then(|| Array::from_strings(ids)));
    make_binned_dataset(
        bins,
        var,
        &size,
        ["offsetx", "offsety"].map(|name| get_header_value(name)?.parse().ok()),
    )
}

pub fn read_gef(root: &Node, path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let groups = root.get("geneExp").into_iter().flat_map(Node::children);
    let stored_sizes: Vec<_> =
        groups.filter_map(|(name, _)| name.strip_prefix("bin")?.parse().ok()).collect();
    let size = BinSize::select(&stored_sizes, context)?;
    let is_tissue = |path: &Path| files::get_lowercase_name(path).ends_with("tissue.gef");
    if !is_tissue(path)
        && files::list_directory(&files::get_parent_directory(path))
            .iter()
            .any(|other| is_tissue(other))
    {
        context.notes.push(
            "this file may cover the whole chip; the *.tissue.gef in its directory has only the tissue"
                .into(),
        );
    }
    // Versions differ in whether larger bins have coordinates or indices, so bin 1 is preferred.
    let group = format!("geneExp/bin{}", if stored_sizes.contains(&1) { 1 } else { size.points });
    let (points, gene_path) = (format!("{group}/expression"), format!("{group}/gene"));
    let get_array = |path: &str, name: &str| get_field(root, path, name);
    let var = make_gene_table(root, &gene_path)?;
    let (x, y, count) =
        (get_array(&points, "x")?, get_array(&points, "y")?, get_array(&points, "count")?);
    let (starts, lengths) = (
        get_array(&gene_path, "offset")?.to_vec::<usize>()?,
        get_array(&gene_path, "count")?.to_vec::<usize>()?,
    );
    let ends: Vec<_> =
        starts.iter().zip(lengths).map(|(start, length)| start.saturating_add(length)).collect();
    // The genes' ranges must be contiguous and cover all entries.
    if [&[0], &ends[..]].concat() != [&starts[..], &[x.len()]].concat() {
        return Err(make_corrupt_error(
            "the genes' offsets and counts do not cover the expression records",
        ));
    }

    let read_points = |rows: &std::ops::Range<usize>| {
        let (x, y) = (x.read_block(rows.clone())?, y.read_block(rows.clone())?);
        let mut gene = ends.partition_point(|&end| end <= rows.start);
        let make_point = |(index, count)| {
            while ends[gene] <= rows.start + index {
                gene += 1;
            }
            size.make_point([x[index], y[index]], gene, count)
        };
        Ok(count
            .read_block(rows.clone())?
            .into_iter()
            .enumerate()
            .map(make_point)
            .collect::<Vec<_>>())
    };
    // The next batch of blocks is read while the previous one is summed.
    let (mut bins, mut pending_blocks) = (Bins::default(), Vec::<Vec<Point>>::new());
    for batch in
        x.list_blocks_of_size(1 << 16).chunks(8 * rayon::current_num_threads()).chain([&[][..]])
    {
        let (sum_result, next_blocks) = rayon::join(
            || pending_blocks.iter().try_for_each(|points| bins.add(points)),
            || batch.par_iter().map(read_points).collect::<Result<_>>(),
        );
        pending_blocks = sum_result.and(next_blocks)?;
    }
    let attributes = root.get(&points).map(|node| &node.attributes);
    let offset = ["minX", "minY"].map(|name| attributes?.get(name)?.to_vec().ok()?.pop());
    make_binned_dataset(bins, var, &size, offset)
}
