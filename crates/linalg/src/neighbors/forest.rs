//! Approximate nearest neighbours: exact search within the leaves of random projection trees (Dasgupta and Freund
//! 2008), refined by nearest-neighbour descent (Dong, Charikar and Li 2011).

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use rand::RngExt;
use rayon::prelude::*;
use tissuegraph_data::Seed;

use super::Neighbors;
use super::exact::CenteredPoints;
use super::top_k::{TopK, insert_candidate, insert_from_products};
use crate::{matmul_add, simd, vectorized};

const TREE_COUNT: u64 = 8;
const LEAF_SIZE: usize = 1024;
const DESCENT_ROUND_COUNT: usize = 2;
/// The number of leading entries of each list that a round of descent expands.
const EXPANDED_NEIGHBOR_COUNT: usize = 12;
/// Rows are padded to a multiple of this SIMD width.
const LANES: usize = 16;

pub(super) fn search(points: ArrayView2<f32>, k: usize, seed: Seed) -> Neighbors {
    // Ordering the points by the leaves of one tree improves cache locality.
    let mut members = Member::create_all(points.nrows(), 0);
    split_recursively(
        &CenteredPoints::new(points),
        &mut members,
        64,
        seed.child(TREE_COUNT),
        &|_| (),
    );
    let order: Vec<usize> = members.into_iter().map(|member| member.point as usize).collect();
    let mut ordered = Array2::zeros((order.len(), points.ncols().next_multiple_of(LANES)));
    Zip::from(ordered.slice_mut(s![.., ..points.ncols()]).rows_mut())
        .and(&order)
        .par_for_each(|mut row, &point| row.assign(&points.row(point)));
    let centered = CenteredPoints::new(ordered.view());
    drop(ordered);
    search_ordered(&centered, k, seed).permute(&order, |index| order[index as usize] as u32)
}

fn search_ordered(centered: &CenteredPoints, k: usize, seed: Seed) -> Neighbors {
    let mut members = Member::create_all(centered.half_norms.len(), k + 1);
    for tree in 0..TREE_COUNT {
        let search = |leaf: &mut [Member]| search_leaf(centered, leaf, k);
        split_recursively(centered, &mut members, LEAF_SIZE.max(4 * k), seed.child(tree), &search);
    }
    members.par_sort_unstable_by_key(|member| member.point);
    let mut neighbors = Neighbors::from_fn(members.len(), k, |point, nearest| {
        nearest.clone_from(&members[point].nearest);
        centered.compute_distances(point, nearest);
    });
    drop(members);
    for _ in 0..DESCENT_ROUND_COUNT {
        neighbors = run_descent_round(centered, &neighbors, k);
    }
    neighbors
}

struct Member {
    point: u32,
    /// The projection onto the normal of the latest splitting hyperplane.
    projection: f32,
    nearest: TopK,
}

impl Member {
    fn create_all(point_count: usize, capacity: usize) -> Vec<Self> {
        (0..point_count as u32)
            .map(|point| Self { point, projection: 0.0, nearest: TopK::with_capacity(capacity) })
            .collect()
    }
}

/// Recursively splits the members at the median of their projections onto the line through two random ones, and visits
/// each leaf of at most `leaf_size` members.
fn split_recursively(
    centered: &CenteredPoints,
    members: &mut [Member],
    leaf_size: usize,
    seed: Seed,
    visit_leaf: &(dyn Fn(&mut [Member]) + Sync),
) {
    if members.len() <= leaf_size {
        return visit_leaf(members);
    }
    let mut rng = seed.rng("split");
    let [a, b] =
        [(); 2].map(|()| centered.row(members[rng.random_range(0..members.len())].point as usize));
    let normal: Vec<f32> = a.iter().zip(b).map(|(a, b)| a - b).collect();
    vectorized!(for member in members.iter_mut() {
        member.projection = simd::dot(&normal, centered.row(member.point as usize));
    });
    let middle = members.len() / 2;
    members.select_nth_unstable_by(middle, |a, b| a.projection.total_cmp(&b.projection));
    let (left, right) = members.split_at_mut(middle);
    rayon::join(
        || split_recursively(centered, left, leaf_size, seed.child(0), visit_leaf),
        || split_recursively(centered, right, leaf_size, seed.child(1), visit_leaf),
    );
}

fn search_leaf(centered: &CenteredPoints, members: &mut [Member], k: usize) {
    const QUERIES_PER_BLOCK: usize = 96;
    let points: Vec<usize> = members.iter().map(|member| member.point as usize).collect();
    let half_norms: Vec<f32> = points.iter().map(|&point| centered.half_norms[point]).collect();
    let leaf = centered.points.select(Axis(0), &points);
    let mut products = Array2::zeros((QUERIES_PER_BLOCK, points.len()));
    for (members, queries) in
        members.chunks_mut(QUERIES_PER_BLOCK).zip(leaf.axis_chunks_iter(Axis(0), QUERIES_PER_BLOCK))
    {
        matmul_add(queries, leaf.t(), 0.0, products.slice_mut(s![..members.len(), ..]));
        let rows = products.as_slice().expect("standard layout").chunks(points.len());
        vectorized!(for (member, products) in members.iter_mut().zip(rows) {
            insert_from_products(
                &mut member.nearest,
                k,
                member.point,
                (&half_norms, products),
                |index| points[index] as u32,
            );
        });
    }
}

fn run_descent_round(centered: &CenteredPoints, current: &Neighbors, k: usize) -> Neighbors {
    Neighbors::from_fn(current.len(), k, |point, nearest| {
        nearest.extend(
            current.distances(point).iter().copied().zip(current.indices(point).iter().copied()),
        );
        let get_expanded =
            |point: usize| current.indices(point).iter().take(EXPANDED_NEIGHBOR_COUNT);
        // Neighbourhoods overlap, so most candidates occur several times. This direct-mapped cache holds the last
        // candidate with each low byte.
        let mut visited = [point as u32; 256];
        current
            .indices(point)
            .iter()
            .for_each(|&candidate| visited[candidate as usize % 256] = candidate);
        let query = centered.row(point);
        vectorized!(for &neighbor in get_expanded(point) {
            for &candidate in
                get_expanded(neighbor as usize).filter(|&&candidate| candidate as usize != point)
            {
                if std::mem::replace(&mut visited[candidate as usize % 256], candidate) != candidate
                {
                    let distance = simd::squared_distance(query, centered.row(candidate as usize));
                    insert_candidate(nearest, k, (distance.sqrt(), candidate));
                }
            }
        });
    })
}
