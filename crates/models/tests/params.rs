//! The contract that the methods without a network share: stable setting names, and no GPU.

use serde::Serialize;
use tissuegraph_data::{Context, DeviceKind};
use tissuegraph_models::ModelError;
use tissuegraph_models::deconvolution::DeconvolutionParams;
use tissuegraph_models::denoise::CountDenoiserParams;
use tissuegraph_models::parcel::ParcelParams;

fn list_setting_names(params: impl Serialize) -> String {
    let value = serde_json::to_value(params).unwrap();
    let mut names: Vec<_> = value.as_object().unwrap().keys().map(String::as_str).collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn setting_names_are_stable() {
    assert_eq!(
        list_setting_names(ParcelParams::default()),
        "components composition gene_scaling genes neighbours sample smoothing"
    );
    assert_eq!(
        list_setting_names(DeconvolutionParams::default()),
        "genes neighbours prior_counts profiles rounds"
    );
    assert_eq!(list_setting_names(CountDenoiserParams::default()), "components genes sample");
}

#[test]
fn methods_without_a_network_reject_a_gpu() {
    let section = tissuegraph_fixtures::simulate_stripes(3, 0);
    let labels = section.spots().labels("label").unwrap();
    let context = Context::default().device(DeviceKind::Cuda);
    for error in [
        ParcelParams::default().fit(&section, &context).unwrap_err(),
        CountDenoiserParams::default().denoise(&section, &[], &context).unwrap_err(),
        DeconvolutionParams::default()
            .fit(&section, &section, &labels, &[(0, 0), (1, 1)], &context)
            .unwrap_err(),
    ] {
        assert!(
            matches!(error, ModelError::UnsupportedDevice { device: DeviceKind::Cuda }),
            "{error}"
        );
        assert!(error.hint().unwrap().to_string().contains("`device = cpu`"));
    }
}
