//! Arithmetic on scalar losses. Unlike candle's operators, it keeps [`backward`](crate::backward) on its fast path.

use candle_core::{Result, Tensor, bail};

use crate::autograd::attach_scalar;

/// `scale · loss + offset`. With a `scale` of 0 the result is a constant, as in [`Tensor::affine`].
///
/// # Errors
/// If `loss` is not a scalar.
pub fn affine(loss: &Tensor, scale: f64, offset: f64) -> Result<Tensor> {
    loss.shape().dims0()?;
    let value = loss.detach().affine(scale, offset)?;
    if scale == 0.0 {
        return Ok(value);
    }
    attach_scalar(&value, [loss], move |_, upstream| Ok([Some(upstream.affine(scale, 0.0)?)]))
}

/// `Σ weight · loss` over the `(loss, weight)` pairs in `terms`. A loss of weight 0 is not differentiated.
///
/// # Errors
/// If `terms` is empty or a loss is not a scalar.
pub fn weighted_sum<'a>(terms: impl IntoIterator<Item = (&'a Tensor, f64)>) -> Result<Tensor> {
    let mut terms = terms.into_iter().map(|(loss, weight)| affine(loss, weight, 0.0));
    let Some(first_term) = terms.next() else {
        bail!("terms is empty; expected at least one loss")
    };
    terms.try_fold(first_term?, |sum, term| {
        let term = term?;
        attach_scalar(&(sum.detach() + term.detach())?, [&sum, &term], |_, upstream| {
            Ok([Some(upstream.clone()), Some(upstream.clone())])
        })
    })
}
