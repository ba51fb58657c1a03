//! Exact spatial neighbour queries with k-d trees.

use std::num::NonZero;

use kiddo::{ImmutableKdTree, SquaredEuclidean};
use ndarray::ArrayView2;
use rayon::prelude::*;
use tissuegraph_data::{DataError, Dataset, Labels, Layout, SparseMatrix, median, sparse};
use tissuegraph_linalg::Neighbors;

use crate::patches::{bisect_recursively, to_point};
use crate::planes::separate_planes;

const MAX_SPACING_SAMPLE_SIZE: usize = 20_000;

/// A spatial index of spot positions for neighbour queries. Building it takes `O(n log n)` time.
pub struct Space {
    /// A missing third coordinate is 0.
    points: Vec<[f64; 3]>,
    frame_indices: Vec<u32>,
    frames: Vec<Frame>,
}

/// The spots of one coordinate frame. The tree stores each distinct position once, so that many coincident spots cost
/// no more than as many distinct ones.
struct Frame {
    /// The frame's spots, ordered by position and then by index.
    spots: Vec<u32>,
    /// The offset of each distinct position in `spots`, followed by the length of `spots`.
    offsets: Vec<u32>,
    tree: Tree,
}

/// A planar section uses a 2D tree, because splits on a constant axis would separate no points.
enum Tree {
    Planar(ImmutableKdTree<f64, 2>),
    Volumetric(ImmutableKdTree<f64, 3>),
}

impl Space {
    /// The spatial index of a dataset, with one frame per [separate](Dataset::separate_frames) sample or series. If z
    /// planes are much closer than the spots within them, z is rescaled so that a spot's neighbours include its own
    /// plane.
    ///
    /// # Errors
    /// [`DataError::MissingPositions`] if the dataset has no positions.
    pub fn of(dataset: &Dataset) -> Result<Self, DataError> {
        let (positions, frames) = (dataset.positions()?, dataset.separate_frames());
        let space = Self::new(positions, frames);
        Ok(separate_planes(&space, positions)
            .map_or(space, |rescaled| Self::new(rescaled.view(), frames)))
    }

    /// As [`of`](Self::of), but each stacked section is also a separate frame.
    ///
    /// # Errors
    /// [`DataError::MissingPositions`] if the dataset has no positions.
    pub fn from_sections(dataset: &Dataset) -> Result<Self, DataError> {
        match dataset.layout() {
            Layout::Stacked => Ok(Self::new(dataset.positions()?, dataset.several_samples())),
            _ => Self::of(dataset),
        }
    }

    /// The spatial index of finite positions with two or three columns. Spots with different `frames` labels are never
    /// neighbours.
    ///
    /// # Panics
    /// If there are fewer than two columns, or fewer labels than positions.
    pub fn new(positions: ArrayView2<f64>, frames: Option<&Labels>) -> Self {
        let points: Vec<_> = positions.rows().into_iter().map(to_point).collect();
        let get_label = |spot: usize| frames.and_then(|frames| frames.codes()[spot]);
        let mut order: Vec<u32> = (0..points.len() as u32).collect();
        order.par_sort_by_key(|&spot| get_label(spot as usize));
        let groups: Vec<_> =
            order.chunk_by(|&a, &b| get_label(a as usize) == get_label(b as usize)).collect();
        let mut frame_indices = vec![0; points.len()];
        for (spots, frame) in groups.iter().zip(0..) {
            spots.iter().for_each(|&spot| frame_indices[spot as usize] = frame);
        }
        let frames = groups.par_iter().map(|spots| Frame::new(&points, spots)).collect();
        Self { points, frame_indices, frames }
    }

    /// The number of spots.
    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Whether there are no spots.
    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    /// Each spot's `k` nearest neighbours, excluding the spot itself.
    pub fn nearest(&self, k: usize) -> Neighbors {
        // Querying in spatial order keeps the tree's nodes in the cache.
        let order = self.order_by_patch(1024);
        self.find_nearest_for_spots(k, &order).permute(&order, |spot| spot)
    }

    /// As [`nearest`](Self::nearest), with lists only for `spots`, in their order.
    pub fn find_nearest_for_spots(&self, k: usize, spots: &[usize]) -> Neighbors {
        let k = k.min(self.len().saturating_sub(1));
        Neighbors::from_fn(spots.len(), k, |index, list| self.list_nearest(spots[index], k, list))
    }

    /// For each row of `positions`, the `k` nearest spots of any frame.
    pub fn find_nearest_to_positions(&self, positions: ArrayView2<f64>, k: usize) -> Neighbors {
        Neighbors::from_fn(positions.nrows(), k, |row, list| {
            let point = [0, 1, 2].map(|axis| positions.get((row, axis)).copied().unwrap_or(0.0));
            let mut candidates: Vec<_> =
                self.frames.iter().flat_map(|frame| frame.find_nearest(&point, k)).collect();
            candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
            list.extend(
                candidates
                    .into_iter()
                    .map(|(squared_distance, spot)| (squared_distance.sqrt() as f32, spot)),
            );
        })
    }

    /// The radius graph: a symmetric binary adjacency matrix of the spots at most `radius` apart, without self-loops.
    pub fn build_radius_graph(&self, radius: f64) -> SparseMatrix {
        sparse::from_rows((self.len(), self.len()), |spot, row| {
            let frame = self.get_frame(spot);
            let positions = frame.tree.find_within(&self.points[spot], radius * radius);
            let neighbors = positions.iter().flat_map(|&(_, position)| frame.get_spots(position));
            row.extend(
                neighbors
                    .filter(|&&neighbor| neighbor as usize != spot)
                    .map(|&neighbor| (neighbor, 1.0)),
            );
        })
    }

    /// The median distance from a position to its `k`-th nearest distinct position (or the farthest, in a small frame),
    /// over a systematic sample of at most 20,000 spots. With `k = 1` this is the spot pitch. It is 0 only if no frame
    /// has two distinct positions.
    pub fn estimate_spacing(&self, k: usize) -> f64 {
        let sampled = (0..self.len())
            .into_par_iter()
            .step_by(self.len().div_ceil(MAX_SPACING_SAMPLE_SIZE).max(1));
        let get_kth_distance = |spot| {
            self.get_frame(spot)
                .tree
                .find_nearest(&self.points[spot], k + 1)
                .last()
                .map(|neighbor| neighbor.0.sqrt())
        };
        let distances: Vec<f64> =
            sampled.filter_map(get_kth_distance).filter(|&distance| distance > 0.0).collect();
        median(distances).unwrap_or(0.0)
    }

    /// Compact patches of at most `max_patch_size` spots, by recursive median splits of each frame along its longest
    /// side. Patches are returned in spatial order: consecutive patches are close in space.
    pub fn split_into_patches(&self, max_patch_size: usize) -> Vec<Vec<usize>> {
        let attach_position = |&spot: &u32| (self.points[spot as usize], spot as usize);
        let list_points =
            |frame: &Frame| frame.spots.par_iter().map(attach_position).collect::<Vec<_>>();
        self.frames
            .par_iter()
            .flat_map(|frame| bisect_recursively(&mut list_points(frame), max_patch_size.max(1)))
            .collect()
    }

    /// All spots, patch by patch, so that spots that are close in space are close in the list. Processing spots in
    /// this order improves cache locality.
    pub fn order_by_patch(&self, max_patch_size: usize) -> Vec<usize> {
        self.split_into_patches(max_patch_size).concat()
    }

    fn get_frame(&self, spot: usize) -> &Frame {
        &self.frames[self.frame_indices[spot] as usize]
    }

    fn list_nearest(&self, spot: usize, k: usize, list: &mut Vec<(f32, u32)>) {
        let candidates = self.get_frame(spot).find_nearest(&self.points[spot], k + 1).into_iter();
        list.extend(
            candidates
                .filter(|candidate| candidate.1 as usize != spot)
                .map(|(squared_distance, neighbor)| (squared_distance.sqrt() as f32, neighbor)),
        );
    }
}

impl Frame {
    fn new(points: &[[f64; 3]], spots: &[u32]) -> Self {
        // Adding zero maps −0 to +0, so that both have the same bit pattern.
        let mut keyed_spots: Vec<_> = spots
            .iter()
            .map(|&spot| (points[spot as usize].map(|x| (x + 0.0).to_bits()), spot))
            .collect();
        keyed_spots.par_sort_unstable();
        let (mut offsets, mut positions) = (vec![0], Vec::new());
        for coincident_spots in keyed_spots.chunk_by(|a, b| a.0 == b.0) {
            offsets.push(offsets[positions.len()] + coincident_spots.len() as u32);
            positions.push(points[coincident_spots[0].1 as usize]);
        }
        Self {
            spots: keyed_spots.iter().map(|entry| entry.1).collect(),
            offsets,
            tree: Tree::new(&positions),
        }
    }

    fn get_spots(&self, position: u32) -> &[u32] {
        &self.spots
            [self.offsets[position as usize] as usize..self.offsets[position as usize + 1] as usize]
    }

    /// The `count` nearest spots with their squared distances; ties are broken by the lower index.
    fn find_nearest(&self, point: &[f64; 3], count: usize) -> Vec<(f64, u32)> {
        // The tree breaks ties arbitrarily, so enlarge the query until a strictly farther position proves that no tied
        // position is missing.
        let mut query_size = count + 3;
        let positions = loop {
            let positions = self.tree.find_nearest(point, query_size);
            if positions.len() < query_size
                || positions[query_size - 1].0 > positions[count.saturating_sub(1)].0
            {
                break positions;
            }
            query_size *= 2;
        };
        let mut neighbors = Vec::with_capacity(positions.len());
        for (squared_distance, position) in positions {
            neighbors.extend(
                self.get_spots(position).iter().take(count).map(|&spot| (squared_distance, spot)),
            );
        }
        neighbors.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        neighbors.truncate(count);
        neighbors
    }
}

/// Runs a query on either type of tree, and returns `(squared distance, position index)` pairs.
macro_rules! query {
    ($tree:expr, $point:expr, $($method:tt)+) => {
        match $tree {
            Tree::Planar(tree) => {
                let results = tree.query(&[$point[0], $point[1]]).$($method)+.execute();
                results.into_iter().map(|result| (result.distance, result.item)).collect()
            }
            Tree::Volumetric(tree) => {
                let results = tree.query($point).$($method)+.execute();
                results.into_iter().map(|result| (result.distance, result.item)).collect()
            }
        }
    };
}

impl Tree {
    fn new(positions: &[[f64; 3]]) -> Self {
        const CAPACITY_MESSAGE: &str = "an immutable tree accepts up to u32::MAX points";
        if positions.iter().all(|position| position[2] == positions[0][2]) {
            let planar: Vec<_> =
                positions.iter().map(|position| [position[0], position[1]]).collect();
            Self::Planar(ImmutableKdTree::new_from_slice(&planar).expect(CAPACITY_MESSAGE))
        } else {
            Self::Volumetric(ImmutableKdTree::new_from_slice(positions).expect(CAPACITY_MESSAGE))
        }
    }

    fn find_nearest(&self, point: &[f64; 3], count: usize) -> Vec<(f64, u32)> {
        let count = NonZero::new(count).unwrap_or(NonZero::<usize>::MIN);
        query!(self, point, nearest_n::<SquaredEuclidean<f64>>(count))
    }

    fn find_within(&self, point: &[f64; 3], squared_radius: f64) -> Vec<(f64, u32)> {
        query!(self, point, within::<SquaredEuclidean<f64>>(squared_radius).unsorted())
    }
}
