//! The SIMD kernel of the expectation step, which assigns a spot's counts to the profiles.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use ndarray::ArrayView2;

const LANE_COUNT: usize = 16;
/// The number of genes in a chunk. Their rows are read twice, the second time from the L1 cache.
const CHUNK_SIZE: usize = 32;
/// The maximum number of accumulator vectors, which are held in registers.
const MAX_PANEL_WIDTH: usize = 6;

/// Calls a method with the panel width as its const generic argument, so that its loops unroll.
macro_rules! with_width {
    ($width:expr, $this:ident.$method:ident $arguments:tt) => {
        match $width {
            1 => $this.$method::<_, 1> $arguments,
            2 => $this.$method::<_, 2> $arguments,
            3 => $this.$method::<_, 3> $arguments,
            4 => $this.$method::<_, 4> $arguments,
            5 => $this.$method::<_, 5> $arguments,
            _ => $this.$method::<_, MAX_PANEL_WIDTH> $arguments,
        }
    };
}

/// Aligned, so that no load spans two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Vector([f32; LANE_COUNT]);

/// The profiles in gene-major order, padded to whole vectors, and the genes' weights.
pub(super) struct Mixture {
    table: Vec<Vector>,
    vector_count: usize,
    weights: Vec<f32>,
}

impl Mixture {
    /// `profiles` is genes × profiles.
    pub fn new(profiles: ArrayView2<f32>, weights: Vec<f32>) -> Self {
        let vector_count = profiles.ncols().div_ceil(LANE_COUNT);
        let mut table = vec![Vector([0.0; LANE_COUNT]); profiles.nrows() * vector_count];
        for ((gene, profile), &value) in profiles.indexed_iter() {
            table[gene * vector_count + profile / LANE_COUNT].0[profile % LANE_COUNT] = value;
        }
        Self { table, vector_count, weights }
    }

    /// A zero for each profile, padded to whole vectors.
    pub fn create_buffer(&self) -> Vec<f32> {
        vec![0.0; self.vector_count * LANE_COUNT]
    }

    /// With `μ = abundances · profiles`, sets `assignedₖ = abundancesₖ Σ weight · (y / μ) · profileₖ` over the
    /// `(gene, y)` pairs in `counts`, and adds `depth · y / μ` to each gene's entry of `gene_ratios`.
    pub fn assign_counts(
        &self,
        counts: &[(u32, f32)],
        abundances: &[f32],
        assigned: &mut [f32],
        depth: f32,
        gene_ratios: &mut [f32],
    ) {
        assigned.fill(0.0);
        let (factors, sums) = (abundances.as_chunks().0, assigned.as_chunks_mut().0);
        dispatch!(Level::new(), simd => for chunk in counts.chunks(CHUNK_SIZE) {
            let mut ratios = [f32::MIN_POSITIVE; CHUNK_SIZE];
            for start in (0..self.vector_count).step_by(MAX_PANEL_WIDTH) {
                with_width!(self.vector_count - start, self.add_expected(simd, chunk, start, factors, &mut ratios));
            }
            for (ratio, &(gene, count)) in ratios.iter_mut().zip(chunk) {
                let unweighted = count / *ratio;
                gene_ratios[gene as usize] += depth * unweighted;
                *ratio = self.weights[gene as usize] * unweighted;
            }
            for start in (0..self.vector_count).step_by(MAX_PANEL_WIDTH) {
                with_width!(self.vector_count - start, self.add_rows(simd, chunk, start, &ratios, sums));
            }
        });
        assigned.iter_mut().zip(abundances).for_each(|(sum, abundance)| *sum *= abundance);
    }

    #[inline(always)]
    fn add_expected<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        counts: &[(u32, f32)],
        start: usize,
        abundances: &[[f32; LANE_COUNT]],
        expected: &mut [f32; CHUNK_SIZE],
    ) {
        let abundances: [_; WIDTH] =
            from_fn(|index| f32x16::load_array_ref(simd, &abundances[start + index]));
        for (expected, &(gene, _)) in expected.iter_mut().zip(counts) {
            let mut sum = f32x16::splat(simd, 0.0);
            for (values, abundances) in self.get_panel::<WIDTH>(gene, start).iter().zip(abundances)
            {
                sum = f32x16::load_array_ref(simd, &values.0).mul_add(abundances, sum);
            }
            *expected += sum.reduce_sum();
        }
    }

    #[inline(always)]
    fn add_rows<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        counts: &[(u32, f32)],
        start: usize,
        ratios: &[f32; CHUNK_SIZE],
        assigned: &mut [[f32; LANE_COUNT]],
    ) {
        let mut sums: [_; WIDTH] =
            from_fn(|index| f32x16::load_array_ref(simd, &assigned[start + index]));
        for (&ratio, &(gene, _)) in ratios.iter().zip(counts) {
            for (values, sum) in self.get_panel::<WIDTH>(gene, start).iter().zip(&mut sums) {
                *sum = f32x16::load_array_ref(simd, &values.0).mul_add(ratio, *sum);
            }
        }
        for (sum, assigned) in sums.into_iter().zip(&mut assigned[start..]) {
            sum.store_array(assigned);
        }
    }

    #[inline(always)]
    fn get_panel<const WIDTH: usize>(&self, gene: u32, start: usize) -> &[Vector] {
        let offset = gene as usize * self.vector_count + start;
        &self.table[offset..offset + WIDTH]
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, aview1, s};

    use super::*;

    #[test]
    fn assign_counts_matches_the_formula_at_every_width() {
        for width in [1, 17, 40, 64, 70, 96, 130, 200] {
            let profiles = Array2::from_shape_fn((90, width), |(gene, profile)| {
                (1 + (gene * 7 + profile * 3) % 11) as f32
            });
            let mixture = Mixture::new(profiles.view(), vec![0.5; 90]);
            let counts: Vec<(u32, f32)> =
                (0..45).map(|index| (2 * index, 1.0 + index as f32)).collect();
            let (mut abundances, mut assigned, mut gene_ratios) =
                (mixture.create_buffer(), mixture.create_buffer(), [0.0; 90]);
            abundances[..width]
                .iter_mut()
                .zip(1..)
                .for_each(|(abundance, value)| *abundance = value as f32);
            mixture.assign_counts(&counts, &abundances, &mut assigned, 3.0, &mut gene_ratios);

            let (observed, abundances) =
                (profiles.slice(s![..;2, ..]), aview1(&abundances[..width]));
            let ratios = ndarray::Array1::range(1.0, 46.0, 1.0) / observed.dot(&abundances);
            let errors =
                0.5 * ratios.dot(&observed) * abundances / aview1(&assigned[..width]) - 1.0;
            assert!(errors.iter().all(|error| error.abs() < 1e-4), "{width}");
            assert!((gene_ratios[88] / ratios[44] - 3.0).abs() < 1e-4);
        }
    }
}
