//! PASTE (Zeira et al. 2022): couples the spots of fully overlapping sections by fused
//! Gromov–Wasserstein optimal transport, which matches expression and preserves pairwise distances,
//! then registers the sections by weighted Procrustes.
//!
//! Time and memory grow with the product of two sections' spot counts, up to
//! [`PasteParams::max_spots`].

mod expression_cost;
mod fused_gromov_wasserstein;
mod nmf;
mod patches;

use derive_setters::Setters;
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, SparseMatrix, sparse};

use self::fused_gromov_wasserstein::{FusedGromovWasserstein, Geometry, MAX_ITERATIONS};
use self::nmf::NmfFactors;
use self::patches::Patches;
use crate::section::Section;
use crate::{AlignError, Coupling, Transform, Transport};

const MAX_CENTER_ITERATIONS: usize = 10;
const CENTER_TOLERANCE: f64 = 1e-3;

/// The initial coupling of the conditional gradient method. The problem is not convex, so it
/// affects the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InitialCoupling {
    /// The product of the marginals, as in the paper.
    #[default]
    Uniform,
    /// The optimal transport plan between the centred positions, for sections that are already
    /// roughly aligned.
    Spatial,
}

/// The parameters of PASTE.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct PasteParams {
    /// The weight of the spatial term against the expression term, from 0 to 1.
    pub alpha: f64,
    /// The initial coupling.
    #[serde(rename = "start")]
    pub initial_coupling: InitialCoupling,
    /// Whether distances are divided by the spot pitch. Otherwise they keep the unit of the
    /// positions, and in pixels they dominate the expression term.
    #[serde(rename = "in_pitches")]
    pub normalize_distances: bool,
    /// Whether to couple each section to a common centre section, instead of to the previous
    /// section.
    #[serde(rename = "centre")]
    pub center: bool,
    /// The rank of the non-negative factorisation of the centre's expression.
    pub rank: usize,
    /// A section with more spots is pooled into at most this many patches. From 4 to 16,384.
    #[serde(rename = "most_spots")]
    pub max_spots: usize,
}

impl Default for PasteParams {
    fn default() -> Self {
        Self {
            alpha: 0.1,
            initial_coupling: InitialCoupling::default(),
            normalize_distances: true,
            center: false,
            rank: 15,
            max_spots: 5000,
        }
    }
}

/// Sections aligned by PASTE.
#[derive(Clone, Debug)]
pub struct PasteAlignment {
    /// Each section's transform into the common frame.
    pub transforms: Vec<Transform>,
    /// The couplings of each section to the previous one, or of every section to the centre.
    pub couplings: Vec<SectionCoupling>,
    /// The centre, if [`PasteParams::center`] is set.
    pub center: Option<CenterFactors>,
}

/// The coupling of two sections.
#[derive(Clone, Debug)]
pub struct SectionCoupling {
    /// The section whose spots are the rows. The centre has the spots of section 0.
    pub fixed: usize,
    /// The section whose spots are the columns.
    pub moving: usize,
    /// The transport plan, with spots indexed within their sections.
    pub coupling: Coupling,
    /// The final objective; that of the patches, if spots were pooled.
    pub objective: f64,
    /// The number of conditional gradient iterations.
    pub iteration_count: usize,
}

/// The expression `W H` of the centre section, which has the first section's spots.
#[derive(Clone, Debug)]
pub struct CenterFactors {
    /// Spots × rank.
    pub w: Array2<f32>,
    /// Rank × genes.
    pub h: Array2<f32>,
}

impl PasteParams {
    /// Aligns the dataset's samples, in their order. The seed initialises the centre's
    /// factorisation.
    ///
    /// # Errors
    /// [`AlignError::InvalidParameter`]; [`AlignError::SingleSection`],
    /// [`AlignError::TooFewPositions`] or [`AlignError::NoCounts`] for unusable sections;
    /// [`AlignError::Data`] without positions; or [`AlignError::Cancelled`].
    pub fn fit(&self, dataset: &Dataset, context: &Context) -> Result<PasteAlignment, AlignError> {
        AlignError::check_parameter(
            (0.0..=1.0).contains(&self.alpha),
            "alpha",
            self.alpha,
            "0 to 1",
        )?;
        let Self { rank, max_spots, .. } = *self;
        AlignError::check_parameter((1..=256).contains(&rank), "rank", rank as f64, "1 to 256")?;
        let is_valid = (4..=16_384).contains(&max_spots);
        AlignError::check_parameter(is_valid, "most_spots", max_spots as f64, "4 to 16384")?;
        let sections = Section::split_expressed_dataset(dataset, 3)?;
        let patches: Vec<Patches> = sections
            .iter()
            .map(|section| Patches::new(section, dataset.counts(), max_spots))
            .collect();
        let get_mean_patch_size =
            |patches: &Patches| patches.spot_count() as f64 / patches.counts.rows() as f64;
        let max_patch_size = patches.iter().map(get_mean_patch_size).fold(1.0, f64::max);
        if max_patch_size > 1.0 {
            context.progress.note(
                format!(
                    "PASTE couples at most {max_spots} points per section, so spots are pooled in \
                 patches of about {max_patch_size:.1} spots"
                )
                .into(),
            );
        }
        let get_distance_unit =
            |section: &Section| if self.normalize_distances { section.pitch } else { 1.0 };
        let distance_units = sections
            .iter()
            .map(|section| get_distance_unit(section) * max_patch_size.sqrt())
            .collect();
        let problem = PasteProblem { params: self, sections, patches, distance_units, context };
        if self.center { problem.align_to_center() } else { problem.align_pairwise() }
    }
}

/// The sections and parameters of one call to [`PasteParams::fit`].
struct PasteProblem<'a> {
    params: &'a PasteParams,
    sections: Vec<Section>,
    patches: Vec<Patches>,
    distance_units: Vec<f64>,
    context: &'a Context<'a>,
}

/// A coupling between patches, with the solver's state for a warm start.
struct PairSolution {
    link: SectionCoupling,
    transport: Transport,
}

impl PasteProblem<'_> {
    fn align_pairwise(&self) -> Result<PasteAlignment, AlignError> {
        let (mut transforms, mut links) = (vec![Transform::IDENTITY], Vec::new());
        for moving in 1..self.patches.len() {
            let fixed = moving - 1;
            let costs = expression_cost::compute_from_counts(
                &self.patches[fixed].counts,
                &self.patches[moving].counts,
            );
            let (link, transform) =
                self.finish_link(self.solve_pair([fixed, moving], costs, None)?.link);
            transforms.push(transform.then(&transforms[fixed]));
            links.push(link);
        }
        Ok(PasteAlignment { transforms, couplings: links, center: None })
    }

    /// Alternates between coupling the centre to each section and factorising their coupled mean.
    fn align_to_center(&self) -> Result<PasteAlignment, AlignError> {
        let rank = self.params.rank;
        let mut factors = NmfFactors::fit(&self.patches[0].counts, rank, self.context)?;
        let (mut solutions, mut previous_objective) = (Vec::<PairSolution>::new(), 0.0);
        for _ in 0..MAX_CENTER_ITERATIONS {
            let mut warm_start =
                std::mem::take(&mut solutions).into_iter().map(|solution| solution.transport);
            for (moving, patches) in self.patches.iter().enumerate() {
                let costs = expression_cost::compute_from_factors(&factors, &patches.counts);
                solutions.push(self.solve_pair([0, moving], costs, warm_start.next())?);
            }
            factors = NmfFactors::fit(&self.compute_barycenter(&solutions), rank, self.context)?;
            let mean_objective =
                solutions.iter().map(|solution| solution.link.objective).sum::<f64>()
                    / solutions.len() as f64;
            if (std::mem::replace(&mut previous_objective, mean_objective) - mean_objective).abs()
                <= CENTER_TOLERANCE
            {
                break;
            }
        }
        let (links, transforms) =
            solutions.into_iter().map(|solution| self.finish_link(solution.link)).unzip();
        let (patch_indices, weights) =
            (self.patches[0].get_patch_indices(), self.patches[0].get_sizes());
        let get_spot_weight = |(spot, k): (usize, _)| {
            factors.w[[patch_indices[spot], k]] / weights[patch_indices[spot]] as f32
        };
        let w = Array2::from_shape_fn((patch_indices.len(), rank), get_spot_weight);
        Ok(PasteAlignment {
            transforms,
            couplings: links,
            center: Some(CenterFactors { w, h: factors.h_transposed.reversed_axes() }),
        })
    }

    fn solve_pair(
        &self,
        [fixed, moving]: [usize; 2],
        costs: Array2<f32>,
        warm_start: Option<Transport>,
    ) -> Result<PairSolution, AlignError> {
        let stage = format!("Computing the coupling of {}", self.sections[moving].name);
        self.context.progress.begin(&stage, MAX_ITERATIONS);
        let weights = [fixed, moving].map(|section| self.patches[section].get_sizes());
        let make_geometry = |section: usize, weights| {
            Geometry::new(
                self.patches[section].positions.view(),
                weights,
                self.distance_units[section],
            )
        };
        let (rows, columns) =
            (&make_geometry(fixed, &weights[0]), &make_geometry(moving, &weights[1]));
        let problem = FusedGromovWasserstein { rows, columns, costs, alpha: self.params.alpha };
        let mut transport = match warm_start {
            Some(transport) => transport,
            None => {
                let mut transport = Transport::new(&weights[0], &weights[1])?;
                match self.params.initial_coupling {
                    InitialCoupling::Uniform => problem.initialize_uniform(&mut transport),
                    InitialCoupling::Spatial => problem.initialize_spatial(&mut transport),
                }
                transport
            }
        };
        let (objective, rounds) = problem.minimize(&mut transport, self.context.progress)?;
        let link = SectionCoupling {
            fixed,
            moving,
            coupling: transport.coupling(),
            objective,
            iteration_count: rounds,
        };
        Ok(PairSolution { link, transport })
    }

    /// Expands a coupling of patches to spots, and estimates the transform of the moving section
    /// onto the fixed one.
    fn finish_link(&self, link: SectionCoupling) -> (SectionCoupling, Transform) {
        let (rows, columns) = (&self.patches[link.fixed], &self.patches[link.moving]);
        let transform =
            link.coupling.solve_procrustes(rows.positions.view(), columns.positions.view());
        (
            SectionCoupling {
                coupling: patches::expand_to_spots(&link.coupling, rows, columns),
                ..link
            },
            transform,
        )
    }

    /// The barycentric projection of the sections onto the centre, `B = n₀ Σₛ πₛ Xₛ / S`.
    fn compute_barycenter(&self, solutions: &[PairSolution]) -> SparseMatrix {
        let shape = self.patches[0].counts.shape();
        let factor = shape.0 as f64 / solutions.len() as f64;
        sparse::from_rows(shape, |spot, row| {
            let mut sums = vec![0.0; shape.1];
            for (solution, patches) in solutions.iter().zip(&self.patches) {
                let entries = solution.link.coupling.entries();
                let row_start = entries.partition_point(|entry| (entry.0 as usize) < spot);
                for entry in
                    entries[row_start..].iter().take_while(|entry| entry.0 as usize == spot)
                {
                    for (gene, count) in sparse::iter_row(&patches.counts, entry.1 as usize) {
                        sums[gene] += (factor * entry.2) as f32 * count;
                    }
                }
            }
            row.extend((0..).zip(sums).filter(|entry| entry.1 > 0.0));
        })
    }
}
