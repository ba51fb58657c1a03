//! The device types that can train a network.

use serde::{Deserialize, Serialize};

/// The device on which networks are trained. All other computation runs on the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    /// The CPU.
    #[default]
    Cpu,
    /// An NVIDIA GPU; requires the `cuda` feature.
    Cuda,
    /// An Apple GPU; requires the `metal` feature.
    Metal,
}
