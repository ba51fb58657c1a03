//! Fused Gromov–Wasserstein by conditional gradient:
//! `F(π) = (1 − α) ⟨C, π⟩ + α Σ (Dᵢₖ − D′ⱼₗ)² πᵢⱼ πₖₗ`.
//!
//! Up to terms that no coupling can change, the gradient is `G = (1 − α) C − 4 α D π D′`. Euclidean
//! distances make `F` concave over the couplings, so the optimal step size is always 1, to the
//! next vertex, and `π` stays sparse.
//!
//! `D π D′` is never formed. With `T = D π`, an orthonormal basis `U` that nearly spans `D′`, and
//! `t⊥`, `d⊥` the parts of two rows outside it, `Tᵢ · D′ⱼ ≤ (Tᵢ U) · (D′ⱼ U) + |t⊥| |d⊥|`. That bounds all of
//! `G` from below by a thin product, and the solver evaluates only the entries that could improve the plan. An
//! iteration takes `O(n m)` time where the full product takes `O(n m (n + m))`.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Zip, aview1, s};
use rayon::prelude::*;
use tissuegraph_data::{Cancelled, Progress};
use tissuegraph_linalg::blocks::for_each_block;
use tissuegraph_linalg::{matmul, matmul_add, simd, thin_qr, vectorized};

use crate::{Coupling, Transport};

pub(super) const MAX_ITERATIONS: usize = 200;
const TOLERANCE: f64 = 1e-9;
/// The number of columns of `U`. With one more for the residual norm, the product's width is 96.
const SKETCH_RANK: usize = 95;
/// The fraction of a row's squared norm that is added to its squared residual, to cover rounding
/// errors.
const ROUNDING_MARGIN: f32 = 4e-6;

/// The weighted points of one side, with the distances between them.
pub(super) struct Geometry {
    /// The centred positions.
    points: Array2<f64>,
    distances: Array2<f32>,
    masses: Array1<f64>,
}

impl Geometry {
    /// The geometry of `positions`, measured in `unit`s.
    pub fn new(positions: ArrayView2<f64>, weights: &[u32], unit: f64) -> Self {
        let masses: Array1<f64> = weights.iter().map(|&weight| f64::from(weight)).collect();
        let masses = &masses / masses.sum();
        let points = (&positions - masses.dot(&positions)) / unit;
        let (xs, ys) = (points.column(0).to_vec(), points.column(1).to_vec());
        let mut distances = Array2::zeros((xs.len(), xs.len()));
        Zip::indexed(distances.rows_mut()).par_for_each(|index, row| {
            let row = row.into_slice().expect("a new array is row-major");
            vectorized!(row.iter_mut().zip(xs.iter().zip(&ys)).for_each(|(distance, (x, y))| {
                *distance = ((x - xs[index]).powi(2) + (y - ys[index]).powi(2)).sqrt() as f32;
            }));
        });
        Self { points, distances, masses }
    }

    fn get_distances(&self, index: usize) -> &[f32] {
        self.distances.row(index).to_slice().expect("a new array is row-major")
    }

    /// `D p`.
    fn compute_mean_distances(&self) -> Vec<f64> {
        let masses = self.masses.to_vec();
        (0..masses.len())
            .into_par_iter()
            .map(|index| dot(&masses, self.get_distances(index)))
            .collect()
    }

    /// `pᵀ D² p`, which is twice the points' variance.
    fn compute_mean_squared_distance(&self) -> f64 {
        2.0 * self.masses.dot(&self.points.pow2()).sum()
    }
}

/// One alignment problem.
pub(super) struct FusedGromovWasserstein<'a> {
    pub rows: &'a Geometry,
    pub columns: &'a Geometry,
    pub costs: Array2<f32>,
    pub alpha: f64,
}

impl FusedGromovWasserstein<'_> {
    /// Takes the first step from the product coupling `p qᵀ`.
    pub fn initialize_uniform(&self, transport: &mut Transport) {
        let (rows, columns) =
            (self.rows.compute_mean_distances(), self.columns.compute_mean_distances());
        transport.solve_with(|i, j| self.compute_gradient(i, j, rows[i] * columns[j]));
    }

    /// Starts from the optimal transport plan between the centred positions.
    pub fn initialize_spatial(&self, transport: &mut Transport) {
        let (a, b) = (&self.rows.points, &self.columns.points);
        transport.solve_with(|i, j| {
            ((a[[i, 0]] - b[[j, 0]]).powi(2) + (a[[i, 1]] - b[[j, 1]]).powi(2)).sqrt()
        });
    }

    /// Minimises `F` from the transport's current plan, and returns it with the number of
    /// iterations.
    pub fn minimize(
        &self,
        transport: &mut Transport,
        progress: &dyn Progress,
    ) -> Result<(f64, usize), Cancelled> {
        let sketch = Sketch::new(self.columns);
        let constant = self.alpha
            * (self.rows.compute_mean_squared_distance()
                + self.columns.compute_mean_squared_distance());
        let mut bounds = Array2::zeros(self.costs.dim());
        let mut iteration_count = 0;
        loop {
            let plan = transport.coupling();
            self.bound_gradient(&plan, &sketch, &mut bounds);
            let previous = transport.clone();
            let cost_change = transport.solve_bounded(bounds.view_mut(), |row, columns| {
                let product_row = self.multiply_row(&plan, row);
                let compute_exact_cost = |j| {
                    self.compute_gradient(row, j, dot(&product_row, self.columns.get_distances(j)))
                };
                columns.iter().map(|&column| compute_exact_cost(column as usize)).collect()
            });
            iteration_count += 1;
            progress.advance()?;
            let get_linear_cost =
                |&(i, j, mass): &_| mass * self.compute_gradient(i as usize, j as usize, 0.0);
            let linear_cost: f64 = plan.entries().iter().map(get_linear_cost).sum();
            let objective = constant + linear_cost.midpoint(cost_change.before);
            if cost_change.before - cost_change.after < TOLERANCE * objective.max(1.0)
                || iteration_count == MAX_ITERATIONS
            {
                // The objective is that of the plan that this iteration started with.
                *transport = previous;
                return Ok((objective, iteration_count));
            }
        }
    }

    /// `Gᵢⱼ` from `(D π D′)ᵢⱼ`.
    fn compute_gradient(&self, i: usize, j: usize, product: f64) -> f64 {
        (1.0 - self.alpha) * f64::from(self.costs[[i, j]]) - 4.0 * self.alpha * product
    }

    /// A row of `T = D π`.
    fn multiply_row(&self, plan: &Coupling, row: usize) -> Vec<f64> {
        let distances = self.rows.get_distances(row);
        let mut product_row = vec![0.0; self.costs.ncols()];
        for &(k, l, mass) in plan.entries() {
            product_row[l as usize] += mass * f64::from(distances[k as usize]);
        }
        product_row
    }

    fn bound_gradient(&self, plan: &Coupling, sketch: &Sketch, bounds: &mut Array2<f32>) {
        let mut transported_basis = Array2::zeros((self.costs.nrows(), sketch.basis.ncols()));
        for &(k, l, mass) in plan.entries() {
            transported_basis
                .row_mut(k as usize)
                .scaled_add(mass as f32, &sketch.basis.row(l as usize));
        }
        let projection = matmul(self.rows.distances.view(), transported_basis.view());
        let factor = -4.0 * self.alpha as f32;
        let left = factor
            * append_residual_norms(projection, |row| {
                let product_row = self.multiply_row(plan, row);
                aview1(&product_row).dot(&aview1(&product_row)) as f32
            });
        let expression_weight = (1.0 - self.alpha) as f32;
        for_each_block(bounds.view_mut(), 96, |rows, mut bounds| {
            bounds.assign(&self.costs.slice(s![rows.clone(), ..]));
            matmul_add(left.slice(s![rows, ..]), sketch.right.view(), expression_weight, bounds);
        });
    }
}

/// The basis `U`, and the transpose of `D′ U` with its residual norms.
struct Sketch {
    basis: Array2<f32>,
    right: Array2<f32>,
}

impl Sketch {
    fn new(geometry: &Geometry) -> Self {
        let (distances, point_count) = (&geometry.distances, geometry.masses.len());
        // Points are in spatial order, so a constant stride spreads the landmarks over the section.
        let rank = SKETCH_RANK.min(point_count);
        let landmarks: Vec<usize> =
            (0..rank).map(|index| (2 * index + 1) * point_count / (2 * rank)).collect();
        let (basis, _) = thin_qr(distances.select(Axis(0), &landmarks).t());
        let right = append_residual_norms(matmul(distances.view(), basis.view()), |row| {
            let row = geometry.get_distances(row);
            vectorized!(simd::dot(row, row))
        });
        Self { basis, right: right.t().as_standard_layout().into_owned() }
    }
}

/// Appends to each row's coordinates in the basis the norm of its residual.
fn append_residual_norms(
    projection: Array2<f32>,
    get_squared_norm: impl Fn(usize) -> f32 + Sync,
) -> Array2<f32> {
    let mut augmented = Array2::zeros((projection.nrows(), projection.ncols() + 1));
    Zip::indexed(augmented.rows_mut()).and(projection.rows()).par_for_each(
        |row, mut augmented, projection: ArrayView1<f32>| {
            let squared_norm = get_squared_norm(row);
            augmented.slice_mut(s![..-1]).assign(&projection);
            augmented[projection.len()] = ((squared_norm - projection.dot(&projection)).max(0.0)
                + ROUNDING_MARGIN * squared_norm)
                .sqrt();
        },
    );
    augmented
}

/// `Σ aᵢ bᵢ` in double precision, in an order that is the same for every instruction set.
fn dot(a: &[f64], b: &[f32]) -> f64 {
    const LANES: usize = 32;
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let lanes = vectorized!({
        let mut lanes = [0.0; LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                lanes[lane] += a[lane] * f64::from(b[lane]);
            }
        }
        lanes
    });
    lanes.iter().sum::<f64>()
        + a_tail.iter().zip(b_tail).map(|(a, &b)| a * f64::from(b)).sum::<f64>()
}
