//! Weight initialisation.

use candle_core::{Device, Result, Shape, Var};
use rand::RngExt;
use tissuegraph_data::Rng;

/// A zero-mean distribution of initial weights. It converts into the [`candle_nn::Init`] that a `VarBuilder`
/// takes. Values are sampled on the host, so a seed gives the same weights on every device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Init {
    /// Uniform on `[−bound, bound)`.
    Uniform(f32),
    /// Normal with this standard deviation.
    Normal(f32),
}

impl Init {
    /// Uniform within `±sqrt(6 / (fan_in + fan_out))` (Glorot and Bengio 2010).
    pub fn xavier_uniform(fan_in: usize, fan_out: usize) -> Self {
        Self::Uniform((6.0 / (fan_in + fan_out) as f32).sqrt())
    }

    /// Normal with variance `gain² · 2 / (fan_in + fan_out)`.
    pub fn xavier_normal(fan_in: usize, fan_out: usize, gain: f32) -> Self {
        Self::Normal(gain * (2.0 / (fan_in + fan_out) as f32).sqrt())
    }

    /// Samples a trainable matrix.
    ///
    /// # Errors
    /// If `device` cannot allocate the matrix.
    pub fn draw(self, shape: (usize, usize), rng: &mut Rng, device: &Device) -> Result<Var> {
        Var::from_vec(sample_values(self.into(), &shape.into(), rng), shape, device)
    }
}

impl From<Init> for candle_nn::Init {
    fn from(init: Init) -> Self {
        match init {
            Init::Uniform(bound) => Self::Uniform { lo: (-bound).into(), up: bound.into() },
            Init::Normal(deviation) => Self::Randn { mean: 0.0, stdev: deviation.into() },
        }
    }
}

/// Samples the elements of a tensor of `shape` in row-major order. A constant consumes no random numbers.
pub(crate) fn sample_values(init: candle_nn::Init, shape: &Shape, rng: &mut Rng) -> Vec<f32> {
    use candle_nn::Init::{Const, Kaiming, Randn, Uniform};
    use candle_nn::init::NormalOrUniform;

    let indices = 0..shape.elem_count();
    match init {
        Const(value) => vec![value as f32; indices.len()],
        Uniform { lo, up } => {
            let (center, half_width) = (lo.midpoint(up) as f32, ((up - lo) / 2.0) as f32);
            indices.map(|_| center + half_width * rng.random_range(-1.0..1.0f32)).collect()
        }
        Randn { mean, stdev } => {
            let standard_normals =
                indices.map(|_| rng.sample::<f32, _>(rand_distr::StandardNormal));
            standard_normals.map(|value| mean as f32 + stdev as f32 * value).collect()
        }
        Kaiming { dist, fan, non_linearity } => {
            let stdev = non_linearity.gain() / (fan.for_shape(shape) as f64).sqrt();
            let bound = 3f64.sqrt() * stdev;
            let init = match dist {
                NormalOrUniform::Uniform => Uniform { lo: -bound, up: bound },
                NormalOrUniform::Normal => Randn { mean: 0.0, stdev },
            };
            sample_values(init, shape, rng)
        }
    }
}
