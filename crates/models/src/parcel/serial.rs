//! Edges between adjacent serial sections, weighted by the similarity of the sections.
//!
//! After diffusion within its section, a spot's scores have noise variance `n`. If the adjacent section differs by
//! variance `c`, the weighted mean of the two has minimum squared error when that section has weight `n / (n + c)`
//! relative to the spot's own. Similar sections with low counts are thus pooled, and biological differences are
//! preserved.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;
use tissuegraph_data::{Dataset, Layout, Seed, SparseMatrix, sparse};
use tissuegraph_linalg::simd::squared_distance;
use tissuegraph_spatial_graph::Space;

use super::NeighborGraph;
use crate::error::Result;

/// Sections are compared on the leading scores.
const COMPARED_COLUMN_COUNT: usize = 8;
/// With fewer diffusion steps, spots have high counts and differ from their neighbours by signal more than by noise.
const MIN_STEP_COUNT: f64 = 1.0;
/// A spot is linked to this many nearest spots of each adjacent section.
const LINK_COUNT: usize = 3;
/// A pair of sections with a lower weight is not linked: the gain would be small, and borders would blur.
const MIN_PAIR_WEIGHT: f32 = 0.45;
/// A link is down-weighted once its squared distance exceeds this multiple of the value expected from noise.
const NOISE_MULTIPLE: f32 = 2.0;

/// Links the adjacent sections of a stacked dataset in `graph`, which will diffuse `scores` for `step_count` steps.
pub(super) fn link_sections(
    graph: &mut NeighborGraph,
    section: &Dataset,
    scores: ArrayView2<f32>,
    step_count: f64,
) -> Result<()> {
    let Some(samples) = section
        .several_samples()
        .filter(|_| section.layout() == Layout::Stacked && step_count >= MIN_STEP_COUNT)
    else {
        return Ok(());
    };
    let leading = scores.slice(s![.., ..COMPARED_COLUMN_COUNT.min(scores.ncols())]).to_owned();
    let noise = estimate_noise(graph, &leading, step_count);
    let (diffused, positions, groups) =
        (graph.diffuse(leading, step_count), section.positions()?, samples.group_rows());

    let series = section.group_samples_by_series();
    let pairs: Vec<_> = series.iter().flat_map(|samples| samples.array_windows()).collect();
    let link_pair = |pair: &&[usize; 2]| {
        let [first, second] = pair.map(|sample| &groups[sample][..]);
        let candidates = [
            find_nearest_pairs(positions, first, second),
            find_nearest_pairs(positions, second, first),
        ];
        compute_link_weights(candidates, &diffused, noise)
    };
    let mut rows = vec![Vec::new(); section.spot_count()];
    for (spot, other, weight) in
        pairs.par_iter().map(link_pair).collect::<Vec<_>>().into_iter().flatten()
    {
        rows[spot].push((other as u32, weight));
    }
    let links: SparseMatrix =
        sparse::from_rows((rows.len(), rows.len()), |spot, row| row.extend(&rows[spot]));
    if links.nnz() > 0 {
        graph.add_links(&links);
    }
    Ok(())
}

/// The noise variance of the diffused scores, summed over the columns: half the mean squared difference between
/// neighbours before diffusion, times the fraction of white noise that remains after it.
fn estimate_noise(graph: &NeighborGraph, scores: &Array2<f32>, step_count: f64) -> f32 {
    const PROBE_COUNT: usize = 8;
    let (values, width) = (scores.as_slice().expect("standard layout"), scores.ncols());
    let get_row = |spot: usize| &values[spot * width..][..width];
    let raw_noise = graph
        .average_over_edges(|spot, other| squared_distance(get_row(spot), get_row(other)))
        / 2.0;
    let mut rng = Seed(0).rng("white noise");
    let probes = Array2::from_shape_simple_fn((scores.nrows(), PROBE_COUNT), || {
        if rng.random() { 1.0 } else { -1.0 }
    });
    raw_noise
        * graph
            .diffuse(probes, step_count)
            .mapv(|value| f64::from(value * value))
            .mean()
            .unwrap_or(1.0) as f32
}

/// Pairs each of `spots` with its nearest `targets`, where the two sections overlap.
fn find_nearest_pairs(
    positions: ArrayView2<f64>,
    spots: &[usize],
    targets: &[usize],
) -> Vec<[usize; 2]> {
    let space = Space::new(positions.select(Axis(0), targets).view(), None);
    let max_distance = 1.5 * space.estimate_spacing(LINK_COUNT) as f32;
    let nearest =
        space.find_nearest_to_positions(positions.select(Axis(0), spots).view(), LINK_COUNT);
    let list_pairs = |(index, &spot): (usize, &usize)| {
        let neighbors = nearest.indices(index).iter().zip(nearest.distances(index));
        neighbors
            .filter(move |(_, distance)| **distance <= max_distance)
            .map(move |(&other, _)| [spot, targets[other as usize]])
    };
    spots.iter().enumerate().flat_map(list_pairs).collect()
}

/// The `(spot, other, weight)` links of one pair of sections, from its candidates in both directions.
fn compute_link_weights(
    candidates: [Vec<[usize; 2]>; 2],
    diffused: &Array2<f32>,
    noise: f32,
) -> Vec<(usize, usize, f32)> {
    let mut links = Vec::new();
    for pairs in candidates {
        let subtract = |&[spot, other]: &[usize; 2]| &diffused.row(spot) - &diffused.row(other);
        // A constant offset between the sections is a batch effect, and is subtracted.
        let offset = pairs
            .iter()
            .fold(Array1::<f32>::zeros(diffused.ncols()), |sum, pair| sum + subtract(pair))
            / pairs.len() as f32;
        links.extend(
            pairs.iter().map(|pair| (pair[0], pair[1], (subtract(pair) - &offset).pow2().sum())),
        );
    }
    let mean_distance = links.iter().map(|&(_, _, distance)| f64::from(distance)).sum::<f64>()
        / links.len().max(1) as f64;
    let compute_weight = |change_variance: f32| noise / (noise + change_variance.max(0.0));
    let pair_weight = compute_weight(mean_distance as f32 - 2.0 * noise);
    if pair_weight.is_nan() || pair_weight < MIN_PAIR_WEIGHT {
        return Vec::new();
    }
    links.iter_mut().for_each(|(_, _, value)| {
        *value = pair_weight * compute_weight(*value - 2.0 * NOISE_MULTIPLE * noise)
    });
    links
}
