//! Helpers for the networks' oracle tests, which run on the GPU if the build supports one.

use std::sync::LazyLock;

use ndarray::Array2;
use tissuegraph_data::DeviceKind;
use tissuegraph_fixtures::Oracle;
use tissuegraph_gnn_layers::candle_core::{DType, Device, Tensor, Var};
use tissuegraph_gnn_layers::candle_nn::VarBuilder;
use tissuegraph_gnn_layers::{open_device, to_tensor};

pub(crate) const TOLERANCE: f64 = 1e-4;

pub(crate) fn get_device() -> Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| {
        let kind = if cfg!(feature = "cuda") {
            DeviceKind::Cuda
        } else if cfg!(feature = "metal") {
            DeviceKind::Metal
        } else {
            DeviceKind::Cpu
        };
        open_device(kind).unwrap()
    });
    DEVICE.clone()
}

pub(crate) fn load_variable(oracle: &Oracle, name: &str, is_transposed: bool) -> Var {
    let values = oracle.read_matrix_f32(name);
    let values = if is_transposed { values.t() } else { values.view() };
    Var::from_tensor(&to_tensor(values, &get_device()).unwrap()).unwrap()
}

/// A builder that returns `variables` under `names`.
pub(crate) fn to_var_builder<const N: usize>(
    names: [&str; N],
    variables: &[Var; N],
) -> VarBuilder<'static> {
    let tensors = variables.iter().map(|variable| variable.as_tensor().clone());
    let tensors = names.into_iter().map(String::from).zip(tensors).collect();
    VarBuilder::from_tensors(tensors, DType::F32, &get_device())
}

#[track_caller]
pub(crate) fn assert_matches_oracle(
    oracle: &Oracle,
    name: &str,
    actual: &Tensor,
    is_transposed: bool,
) {
    let actual = if is_transposed { actual.t().unwrap() } else { actual.clone() };
    oracle.assert_close(name, &actual.flatten_all().unwrap().to_vec1::<f32>().unwrap(), TOLERANCE);
}

#[track_caller]
pub(crate) fn assert_matches_up_to_signs(oracle: &Oracle, name: &str, mut components: Array2<f32>) {
    for (mut actual, expected) in
        components.columns_mut().into_iter().zip(oracle.read_matrix_f32(name).columns())
    {
        actual *= actual.dot(&expected).signum();
    }
    oracle.assert_close(name, &components, 1e-3);
}
