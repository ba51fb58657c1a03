//! Exact optimal transport: the network simplex, warm-started from its previous basis.
//!
//! The simplex pivots on a short list of arcs. A pass over lower bounds on all the costs then finds
//! the arcs that might improve the plan, and only their exact costs are computed. The plan is optimal
//! when a pass finds none. A pass takes `O(rows · columns)` time, on all threads.

mod basis;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Zip};
use rayon::prelude::*;

use self::basis::{Arc, Basis};
use crate::{AlignError, Coupling};

/// The maximum number of arcs that one pass adds per row.
const MAX_ADDED_ARCS_PER_ROW: usize = 8;
/// The number of arcs per row that are kept as candidates for the next problem.
const CANDIDATES_PER_ROW: usize = 8;
/// The number of arcs that block pricing compares to choose one pivot.
const PRICING_BLOCK_SIZE: usize = 256;
/// A reduced cost counts as negative below this fraction of the largest cost in the tree.
const TOLERANCE: f64 = 1e-12;

/// A transport problem with fixed marginals, which is solved for a sequence of cost matrices.
///
/// ```
/// use tissuegraph_align::Transport;
/// use tissuegraph_data::ndarray::array;
///
/// let mut transport = Transport::new(&[1, 1], &[1, 1])?;
/// assert_eq!(transport.solve(array![[5.0, 1.0], [2.0, 5.0]].view())?, 1.5);
/// assert_eq!(transport.coupling().entries(), [(0, 1, 0.5), (1, 0, 0.5)]);
/// # Ok::<(), tissuegraph_align::AlignError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Transport {
    shape: (usize, usize),
    basis: Basis,
    /// Each row's candidate columns.
    candidate_columns: Vec<Vec<u32>>,
    /// The flow that represents one unit of weight.
    flow_per_unit: i128,
    /// The total number of units.
    unit_count: f64,
}

/// The total cost of the plan before and after solving.
pub(crate) struct CostChange {
    pub before: f64,
    pub after: f64,
}

impl Transport {
    /// A problem whose row and column marginals are proportional to these weights.
    ///
    /// # Errors
    /// [`AlignError::InvalidWeights`] if either slice is empty or contains 0.
    pub fn new(row_weights: &[u32], column_weights: &[u32]) -> Result<Self, AlignError> {
        for (side, weights) in [("row", row_weights), ("column", column_weights)] {
            if weights.is_empty() || weights.contains(&0) {
                return Err(AlignError::InvalidWeights { side });
            }
        }
        let sum = |weights: &[u32]| weights.iter().map(|&weight| i128::from(weight)).sum::<i128>();
        let (row_sum, column_sum) = (sum(row_weights), sum(column_weights));
        // Flows are integers, so they are exact. Each row's supply is increased by an epsilon that
        // goes to the last column (Orden's perturbation), so no tree arc has zero flow and pivots
        // cannot cycle.
        let row_count = row_weights.len();
        let flow_per_unit = 2 * row_count as i128 + 1;
        let scale_weights = |weights: &[u32], factor: i128, perturbation: i128| -> Vec<i128> {
            weights
                .iter()
                .map(|&weight| i128::from(weight) * factor * flow_per_unit + perturbation)
                .collect()
        };
        let mut demands = scale_weights(column_weights, row_sum, 0);
        demands[column_weights.len() - 1] += row_count as i128;
        Ok(Self {
            shape: (row_count, column_weights.len()),
            basis: Basis::from_northwest_corner(
                &scale_weights(row_weights, column_sum, 1),
                &demands,
            ),
            candidate_columns: vec![Vec::new(); row_count],
            flow_per_unit,
            unit_count: (row_sum * column_sum) as f64,
        })
    }

    /// Finds the optimal plan for `costs`, starting from the previous plan, and returns its total
    /// cost.
    ///
    /// # Errors
    /// [`AlignError::CostShapeMismatch`] or [`AlignError::NonFiniteCost`].
    pub fn solve(&mut self, costs: ArrayView2<f64>) -> Result<f64, AlignError> {
        if costs.dim() != self.shape {
            return Err(AlignError::CostShapeMismatch {
                expected: self.shape,
                actual: costs.dim(),
            });
        }
        if let Some(((row, column), &value)) =
            costs.indexed_iter().find(|&(_, &cost)| !(cost as f32).is_finite())
        {
            return Err(AlignError::NonFiniteCost { row, column, value });
        }
        Ok(self.solve_with(|row, column| costs[[row, column]]))
    }

    /// The current plan, whose masses sum to 1.
    pub fn coupling(&self) -> Coupling {
        let entries = self.iter_masses().map(|(arc, mass)| (arc.row, arc.column, mass));
        Coupling::new(entries.filter(|entry| entry.2 > 0.0).collect())
    }

    /// Solves for costs that are cheap to compute individually.
    pub(crate) fn solve_with(&mut self, cost: impl Fn(usize, usize) -> f64 + Sync) -> f64 {
        let mut bounds = Array2::zeros(self.shape);
        Zip::indexed(bounds.rows_mut()).par_for_each(|row, mut bounds| {
            for (column, bound) in bounds.iter_mut().enumerate() {
                *bound = (cost(row, column) as f32).next_down();
            }
        });
        let compute_exact_costs = |row, columns: &[u32]| {
            columns.iter().map(|&column| cost(row, column as usize)).collect()
        };
        self.solve_bounded(bounds.view_mut(), compute_exact_costs).after
    }

    /// Solves for the costs that `compute_exact_costs(row, columns)` returns. `bounds` holds a
    /// lower bound on each, row-major, and is overwritten: an arc whose cost is known is marked
    /// with infinity.
    pub(crate) fn solve_bounded(
        &mut self,
        mut bounds: ArrayViewMut2<f32>,
        compute_exact_costs: impl Fn(usize, &[u32]) -> Vec<f64> + Sync,
    ) -> CostChange {
        let mut initial_columns = std::mem::take(&mut self.candidate_columns);
        self.basis.arcs().for_each(|(arc, _)| initial_columns[arc.row as usize].push(arc.column));
        initial_columns.iter_mut().for_each(|columns| {
            columns.sort_unstable();
            columns.dedup();
        });
        let mut arcs =
            evaluate_arcs(&mut bounds, &compute_exact_costs, |row, _| initial_columns[row].clone());
        self.basis.set_costs(|arc| {
            arcs[arcs.partition_point(|other| (other.row, other.column) < (arc.row, arc.column))]
                .cost
        });
        let before = self.get_total_cost();
        loop {
            let max_cost = self.basis.arcs().map(|(arc, _)| arc.cost.abs()).fold(0.0, f64::max);
            self.pivot_until_optimal(&arcs, TOLERANCE * max_cost);
            // Rounding errors accumulate in the potentials as subtrees move.
            self.basis.set_costs(|arc| arc.cost);
            let (rows, columns) = self.basis.potentials();
            let columns: Vec<f32> =
                columns.iter().map(|&potential| (potential as f32).next_down()).collect();
            let added = evaluate_arcs(&mut bounds, &compute_exact_costs, |row, bounds| {
                find_violating_columns(bounds, &columns, (rows[row] as f32).next_up())
            });
            if added.is_empty() {
                break;
            }
            arcs.extend(added);
        }
        self.update_candidates(&arcs);
        CostChange { before, after: self.get_total_cost() }
    }

    fn iter_masses(&self) -> impl Iterator<Item = (Arc, f64)> {
        let to_units = |flow: i128| (flow + self.flow_per_unit / 2) / self.flow_per_unit;
        self.basis.arcs().map(move |(arc, flow)| (arc, to_units(flow) as f64 / self.unit_count))
    }

    fn get_total_cost(&self) -> f64 {
        self.iter_masses().map(|(arc, mass)| arc.cost * mass).sum()
    }

    /// Pivots on the best arc of each block in turn, until a full cycle finds no negative reduced
    /// cost.
    fn pivot_until_optimal(&mut self, arcs: &[Arc], tolerance: f64) {
        let block_count = arcs.len().div_ceil(PRICING_BLOCK_SIZE);
        // The reduced costs of adjacent arcs are correlated, so each block strides over the whole
        // list.
        let interleaved: Vec<Arc> = (0..block_count)
            .flat_map(|first| arcs[first..].iter().step_by(block_count).copied())
            .collect();
        let mut idle_block_count = 0;
        for block in interleaved.chunks(PRICING_BLOCK_SIZE).cycle() {
            let (mut best, mut min_reduced_cost) = (None, -tolerance);
            for arc in block {
                let reduced_cost = self.basis.reduced_cost(arc);
                if reduced_cost < min_reduced_cost {
                    (best, min_reduced_cost) = (Some(arc), reduced_cost);
                }
            }
            match best {
                Some(arc) => {
                    self.basis.pivot(arc);
                    idle_block_count = 0;
                }
                None if idle_block_count == block_count => break,
                None => idle_block_count += 1,
            }
        }
    }

    fn update_candidates(&mut self, arcs: &[Arc]) {
        let mut ranked = vec![Vec::new(); self.shape.0];
        for arc in arcs {
            ranked[arc.row as usize].push((self.basis.reduced_cost(arc) as f32, arc.column));
        }
        self.candidate_columns =
            ranked.into_par_iter().map(|row| select_lowest(row, CANDIDATES_PER_ROW)).collect();
    }
}

/// Returns the arcs to the columns that `select_columns(row, bounds)` returns, with their exact
/// costs, and marks them as known.
fn evaluate_arcs(
    bounds: &mut ArrayViewMut2<f32>,
    compute_exact_costs: &(impl Fn(usize, &[u32]) -> Vec<f64> + Sync),
    select_columns: impl Fn(usize, &[f32]) -> Vec<u32> + Sync,
) -> Vec<Arc> {
    let rows = bounds.axis_iter_mut(Axis(0)).into_par_iter().enumerate();
    rows.flat_map_iter(|(row, bounds)| {
        let bounds = bounds.into_slice().expect("the bounds are row-major");
        let columns = select_columns(row, bounds);
        columns.iter().for_each(|&column| bounds[column as usize] = f32::INFINITY);
        let costs =
            if columns.is_empty() { Vec::new() } else { compute_exact_costs(row, &columns) };
        let make_arc = move |(column, cost)| Arc { row: row as u32, column, cost };
        columns.into_iter().zip(costs).map(make_arc)
    })
    .collect()
}

/// Up to [`MAX_ADDED_ARCS_PER_ROW`] columns where `bound + potential` is furthest below `limit`.
fn find_violating_columns(bounds: &[f32], potentials: &[f32], mut limit: f32) -> Vec<u32> {
    const LANES: usize = 32;
    let mut candidates = Vec::new();
    for (chunk, (bounds, potentials)) in
        bounds.chunks(LANES).zip(potentials.chunks(LANES)).enumerate()
    {
        let sums = bounds.iter().zip(potentials).map(|(bound, potential)| bound + potential);
        // A fold without an early exit vectorises.
        if sums.clone().fold(false, |any, sum| any | (sum < limit)) {
            candidates.extend(sums.zip((chunk * LANES) as u32..).filter(|(sum, _)| *sum < limit));
            if candidates.len() > 4 * MAX_ADDED_ARCS_PER_ROW {
                limit = candidates
                    .select_nth_unstable_by(MAX_ADDED_ARCS_PER_ROW, |a, b| a.0.total_cmp(&b.0))
                    .1
                    .0;
                candidates.truncate(MAX_ADDED_ARCS_PER_ROW);
            }
        }
    }
    select_lowest(candidates, MAX_ADDED_ARCS_PER_ROW)
}

/// The columns of the `count` lowest values.
fn select_lowest(mut values: Vec<(f32, u32)>, count: usize) -> Vec<u32> {
    if values.len() > count {
        values.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
    }
    values.into_iter().take(count).map(|(_, column)| column).collect()
}
