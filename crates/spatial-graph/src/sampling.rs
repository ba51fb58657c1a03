//! Spatially stratified subsampling.

use tissuegraph_data::Seed;

/// Which patch [`sample_patches`] selects from each stratum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchSelection {
    /// The first patch, which gives a systematic sample.
    First,
    /// A patch drawn uniformly at random.
    Random(Seed),
}

/// The spots of `sample_size` patches that cover the tissue evenly, or of all patches if there are no more.
///
/// `patches` must be in spatial order, as [`Space::split_into_patches`](crate::Space::split_into_patches) returns them. They are divided into
/// `sample_size` consecutive strata of near-equal length, and one patch is selected from each. Unlike a uniform
/// sample of spots, a sample of patches preserves the neighbours of most spots.
///
/// ```
/// use tissuegraph_spatial_graph::{PatchSelection, sample_patches};
///
/// let patches = [0..2, 2..4, 4..6, 6..8];
/// assert_eq!(sample_patches(&patches, 2, PatchSelection::First), [0, 1, 4, 5]);
/// ```
pub fn sample_patches<Patch: Clone + IntoIterator<Item = usize>>(
    patches: &[Patch],
    sample_size: usize,
    selection: PatchSelection,
) -> Vec<usize> {
    let stratum_count = sample_size.min(patches.len());
    let select_patch = |stratum: usize| {
        let [start, end] =
            [stratum, stratum + 1].map(|boundary| boundary * patches.len() / stratum_count);
        let offset = match selection {
            PatchSelection::First => 0,
            PatchSelection::Random(seed) => {
                seed.child(stratum as u64).sample("patch", end - start, 1)[0]
            }
        };
        patches[start + offset].clone()
    };
    (0..stratum_count).flat_map(select_patch).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_random_sample_has_one_patch_per_stratum() {
        let patches: Vec<_> = (0..100).map(|spot| [spot]).collect();
        let sample = |seed| sample_patches(&patches, 10, PatchSelection::Random(Seed(seed)));
        assert!(sample(0).iter().map(|spot| spot / 10).eq(0..10));
        assert_ne!(sample(0), sample(1));
    }

    #[test]
    fn the_sample_size_is_clamped_to_the_patch_count() {
        for selection in [PatchSelection::First, PatchSelection::Random(Seed(0))] {
            assert_eq!(sample_patches(&[0..2, 2..3], usize::MAX, selection), [0, 1, 2]);
            assert!(sample_patches(&[0..2, 2..3], 0, selection).is_empty());
        }
    }
}
