//! Seeds, and the random streams that derive from them.

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

/// The pseudorandom number generator used throughout. Its output is the same on every platform.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// A random seed.
///
/// Each consumer derives its own stream from the seed and a purpose string, so that its values depend neither on the
/// thread count nor on other consumers.
///
/// ```
/// use tissuegraph_data::Seed;
///
/// assert_eq!(Seed(0).rng("weights"), Seed(0).rng("weights"));
/// assert_ne!(Seed(0).rng("weights"), Seed(0).child(1).rng("weights"));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seed(pub u64);

impl Seed {
    /// The random stream for `purpose`.
    pub fn rng(self, purpose: &str) -> Rng {
        Rng::seed_from_u64(purpose.bytes().fold(self, |seed, byte| seed.child(byte.into())).0)
    }

    /// An independent seed for repetition `index`, such as a restart, a block or an epoch.
    pub fn child(self, index: u64) -> Seed {
        // One SplitMix64 round, in which every input bit affects every output bit.
        let mut z = self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Seed(z ^ (z >> 31))
    }

    /// At most `sample_size` indices from `0..population_size`, sampled uniformly without replacement, in ascending
    /// order.
    pub fn sample(self, purpose: &str, population_size: usize, sample_size: usize) -> Vec<usize> {
        if sample_size >= population_size {
            return (0..population_size).collect();
        }
        let mut indices =
            rand::seq::index::sample(&mut self.rng(purpose), population_size, sample_size)
                .into_vec();
        indices.sort_unstable();
        indices
    }
}

impl From<u64> for Seed {
    fn from(seed: u64) -> Self {
        Seed(seed)
    }
}
