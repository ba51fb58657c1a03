//! The simulated inputs that the benchmark targets share.

pub mod simulator;
