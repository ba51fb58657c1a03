//! Cohorts that do not fit in memory: subsample each section, find the shared domains of the subsamples, and
//! [apply](crate::domains::DomainModel::apply) that model to each whole section.

use tissuegraph_data::{Dataset, Seed};
use tissuegraph_spatial_graph::{PatchSelection, Space, sample_patches};

use crate::error::Result;

/// A spatially stratified subsample of about `spot_count` spots, or all spots if the section has no more. It consists
/// of compact patches, which preserve most spots' neighbours for the domain methods.
///
/// ```
/// use tissuegraph_data::Seed;
///
/// let section = tissuegraph_fixtures::simulate_stripes(20, 0);
/// let subsample = tissuegraph_workflows::cohort::draw(&section, 1000, Seed(0))?;
/// assert!((1000..1256).contains(&subsample.spot_count()));
/// # Ok::<(), tissuegraph_workflows::Error>(())
/// ```
///
/// # Errors
/// If the section has no positions.
pub fn draw(section: &Dataset, spot_count: usize, seed: Seed) -> Result<Dataset> {
    let patches = Space::of(section)?.split_into_patches((spot_count / 16).clamp(256, 2048));
    let total_count = section.spot_count();
    let patch_count = (patches.len() * spot_count.min(total_count)).div_ceil(total_count.max(1));
    let mut spots = sample_patches(&patches, patch_count, PatchSelection::Random(seed));
    spots.sort_unstable();
    Ok(section.select_spots(&spots))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subsample_covers_the_tissue() {
        let section = tissuegraph_fixtures::simulate_stripes(20, 0);
        let subsample = draw(&section, 1000, Seed(0)).unwrap();
        let x = subsample.positions().unwrap().column(0).to_vec();
        assert!((0..4).all(|quarter| x.iter().any(|x| (x / 50.0) as i32 == quarter)));
        assert_eq!(draw(&section, usize::MAX, Seed(0)).unwrap().counts(), section.counts());
    }
}
