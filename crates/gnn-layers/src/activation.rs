//! Activation functions and row normalisation.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};
use tissuegraph_linalg::simd;

use crate::autograd::attach;
use crate::backend::{Kernel, Output, check_shape, for_each_row, get_matrix_shape};
use crate::dense::sum_columns;
use crate::elementwise::zip_map;

/// An element-wise activation function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    /// `x`.
    Identity = 0,
    /// `max(x, 0)`, with slope 0 at 0.
    Relu = 1,
    /// `max(x, 0.01 x)`.
    LeakyRelu = 2,
    /// `x` if positive, else `eˣ − 1`.
    Elu = 3,
    /// `1 / (1 + e⁻ˣ)`.
    Sigmoid = 4,
}

const NEGATIVE_SLOPE: f32 = 0.01;

impl Activation {
    /// Applies the function to each element of `x`.
    ///
    /// # Errors
    /// If `x` is not an `f32` matrix.
    pub fn apply(self, x: &Tensor) -> Result<Tensor> {
        attach(self.forward(x, None)?, [x], move |y, gradient| {
            Ok([Some(self.backward(y, gradient)?)])
        })
    }

    /// Applies the function to `x + bias` in one pass.
    ///
    /// # Errors
    /// If `x` is not an `f32` matrix, or `bias` is not a row vector of the same width.
    pub fn apply_with_bias(self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        attach(self.forward(x, Some(bias))?, [x, bias], move |y, gradient| {
            let input_gradient = self.backward(y, gradient)?;
            Ok([Some(input_gradient.clone()), Some(sum_columns(&input_gradient)?)])
        })
    }

    pub(crate) fn forward(self, x: &Tensor, bias: Option<&Tensor>) -> Result<Output> {
        let (row_count, width) = get_matrix_shape(x)?;
        bias.map_or(Ok(()), |bias| check_shape("the bias", bias, (1, width)))?;
        let bias_width = bias.map_or(0, |_| width);
        let scalars = &[bias_width.into(), (self as usize).into()];
        let kernel = Kernel {
            name: "activate",
            thread_count: row_count * width,
            inputs: [x, bias.unwrap_or(x)],
            scalars,
        };
        kernel.compute((row_count, width), |[x, bias], output| {
            let bias = if bias_width > 0 { bias.values } else { &vec![0.0; width] };
            for_each_row(
                output,
                #[inline(always)]
                |row, output| {
                    let x = x.row(row);
                    match self {
                        Self::Identity => zip_map(output, x, bias, |x, bias| x + bias),
                        Self::Relu => zip_map(output, x, bias, |x, bias| (x + bias).max(0.0)),
                        Self::LeakyRelu => zip_map(output, x, bias, |x, bias| {
                            (x + bias).max(NEGATIVE_SLOPE * (x + bias))
                        }),
                        Self::Elu => zip_map(
                            output,
                            x,
                            bias,
                            #[inline(always)]
                            |x, bias| elu(x + bias),
                        ),
                        Self::Sigmoid => zip_map(
                            output,
                            x,
                            bias,
                            #[inline(always)]
                            |x, bias| sigmoid(x + bias),
                        ),
                    }
                },
            );
        })
    }

    /// The gradient with respect to the function's input, from its output `y`.
    pub(crate) fn backward(self, y: &Tensor, gradient: &Tensor) -> Result<Tensor> {
        let (row_count, width) = y.dims2()?;
        let scalars = &[(self as usize).into()];
        let kernel = Kernel {
            name: "activate_backward",
            thread_count: row_count * width,
            inputs: [y, gradient],
            scalars,
        };
        let input_gradient =
            kernel.compute((row_count, width), |[y, gradient], output| {
                for_each_row(
                    output,
                    #[inline(always)]
                    |row, output| {
                        let (y, gradient) = (y.row(row), gradient.row(row));
                        match self {
                            Self::Identity => output.copy_from_slice(gradient),
                            Self::Relu => {
                                zip_map(output, y, gradient, |y, g| if y > 0.0 { g } else { 0.0 })
                            }
                            Self::LeakyRelu => zip_map(output, y, gradient, |y, g| {
                                if y > 0.0 { g } else { NEGATIVE_SLOPE * g }
                            }),
                            Self::Elu => zip_map(output, y, gradient, |y, g| {
                                if y > 0.0 { g } else { (y + 1.0) * g }
                            }),
                            Self::Sigmoid => zip_map(output, y, gradient, |y, g| y * (1.0 - y) * g),
                        }
                    },
                );
            });
        Ok(input_gradient?.into_constant())
    }
}

#[inline(always)]
fn elu(x: f32) -> f32 {
    let negative_branch = simd::exp(x) - 1.0;
    if x > 0.0 { x } else { negative_branch }
}

#[inline(always)]
pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + simd::exp(-x))
}

/// Scales each row to unit L2 norm: `x / max(‖x‖, 10⁻¹²)`.
///
/// # Errors
/// If `x` is not an `f32` matrix.
pub fn normalize_rows(x: &Tensor) -> Result<Tensor> {
    #[inline(always)]
    fn compute_inverse_norm(x: &[f32]) -> f32 {
        1.0 / simd::dot(x, x).sqrt().max(1e-12)
    }

    let (row_count, width) = get_matrix_shape(x)?;
    let kernel = Kernel {
        name: "normalize_rows",
        thread_count: row_count,
        inputs: [x],
        scalars: &[width.into()],
    };
    let normalized = kernel.compute((row_count, width), |[x], output| {
        for_each_row(
            output,
            #[inline(always)]
            |row, output| {
                let factor = compute_inverse_norm(x.row(row));
                zip_map(output, x.row(row), x.row(row), |x, _| x * factor);
            },
        );
    })?;
    let input = x.detach();
    attach(normalized, [x], move |_, gradient| {
        let kernel = Kernel {
            name: "normalize_rows_backward",
            thread_count: row_count,
            inputs: [&input, gradient],
            scalars: &[width.into()],
        };
        let input_gradient = kernel.compute((row_count, width), |[x, gradient], output| {
            for_each_row(
                output,
                #[inline(always)]
                |row, output| {
                    let (x, gradient) = (x.row(row), gradient.row(row));
                    let factor = compute_inverse_norm(x);
                    let radial_component = simd::dot(x, gradient) * factor * factor;
                    zip_map(output, x, gradient, |x, gradient| {
                        (gradient - radial_component * x) * factor
                    });
                },
            );
        });
        Ok([Some(input_gradient?.into_constant())])
    })
}
