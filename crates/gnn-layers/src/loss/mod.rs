//! Fused losses, whose direct formulas would need a matrix of spots × spots or spots × genes. Each returns a
//! scalar.

mod arithmetic;
mod contrastive;
mod discriminator;
mod exp_kernel;
mod reconstruction;
mod self_training;

pub use arithmetic::{affine, weighted_sum};
pub use contrastive::{neighbor_contrast, view_contrast};
pub use discriminator::discriminator;
pub use reconstruction::{decoder_error, low_rank_error};
pub use self_training::{dec, soft_assignments};
