//! Tests of every reader, on the simulated section and on vendors' files.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use tissuegraph_data::{Dataset, Platform, sparse};
use tissuegraph_fixtures::{get_fixture_path, get_public_data_path};
use tissuegraph_io::{
    AnnDataError, Bin, FormatError, Info, IoError, Needs, OutputFile, ReadOptions, Study,
    list_input_files, read,
};

/// The counts by position and gene, which do not depend on a format's row order or spot names.
fn collect_counts(dataset: &Dataset) -> BTreeMap<(Vec<i64>, &str), f32> {
    let positions = dataset.positions().unwrap();
    let iter_spot_counts = |spot| {
        let position: Vec<_> =
            positions.row(spot).iter().map(|&coordinate| coordinate as i64).collect();
        sparse::iter_row(dataset.counts(), spot)
            .map(move |(gene, count)| ((position.clone(), &*dataset.genes().names()[gene]), count))
    };
    (0..dataset.spot_count()).flat_map(iter_spot_counts).collect()
}

#[test]
fn every_format_gives_the_same_section_before_and_after_conversion() {
    let expected = read(get_fixture_path("formats/h5ad/section.h5ad")).unwrap();
    assert_eq!(expected.counts().shape(), (12, 6));
    let directory = tempfile::tempdir().unwrap();
    for (input, platform) in [
        ("visium", Some(Platform::Visium)),
        ("visium/outs/filtered_feature_bc_matrix", Some(Platform::Visium)),
        ("visium/outs/filtered_feature_bc_matrix/matrix.mtx.gz", Some(Platform::Visium)),
        ("visium_hd", Some(Platform::VisiumHd)),
        (
            "visium_hd/binned_outputs/square_008um/filtered_feature_bc_matrix.h5",
            Some(Platform::VisiumHd),
        ),
        ("xenium", Some(Platform::Xenium)),
        ("merscope", Some(Platform::Merscope)),
        ("cosmx/run_exprMat_file.csv.gz", Some(Platform::Cosmx)),
        ("slide_seq", Some(Platform::SlideSeq)),
        ("gem", Some(Platform::StereoSeq)),
        ("gef", Some(Platform::StereoSeq)),
        ("cell_bins", Some(Platform::StereoSeq)),
        ("segmented_cells", Some(Platform::VisiumHd)),
        ("seqfish", None),
        ("zarr2", None),
        ("zarr3/section.zarr", None),
    ] {
        let study = Study::open(
            &[get_fixture_path("formats").join(input)],
            &ReadOptions::default(),
            Needs::SPATIAL,
        )
        .unwrap();
        let listed_files =
            list_input_files(&get_fixture_path("formats").join(input), &ReadOptions::default());
        let listed_files = listed_files.unwrap();
        for file in study.inputs().iter().filter(|path| path.is_file()) {
            assert!(listed_files.contains(file), "{input}: {} is not listed", file.display());
        }
        let output = OutputFile::new(directory.path().join("out.h5ad"), true, &[]).unwrap();
        study.write(&output).unwrap();
        for dataset in [study.dataset(), &read(output.path()).unwrap()] {
            assert_eq!(collect_counts(dataset), collect_counts(&expected), "{input}");
            assert_eq!(dataset.platform(), platform, "{input}");
        }
    }
}

#[test]
fn an_input_that_is_modified_after_opening_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let input = directory.path().join("input.h5ad");
    let mut bytes = std::fs::read(get_fixture_path("formats/h5ad/section.h5ad")).unwrap();
    std::fs::write(&input, &bytes).unwrap();
    let study = Study::open(&[&input], &ReadOptions::default(), Needs::COUNTS).unwrap();
    bytes.push(0);
    std::fs::write(&input, &bytes).unwrap();
    let output = OutputFile::new(directory.path().join("output.h5ad"), false, &[]).unwrap();
    assert!(matches!(
        study.write(&output).unwrap_err().cause(),
        IoError::AnnData(AnnDataError::InputModified)
    ));
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_bin_size_is_selected_or_rejected() {
    let read_info = |input: &str, bin: &str| {
        Info::of(
            &[get_fixture_path("formats").join(input)],
            &ReadOptions::default().bin(bin.parse::<Bin>().unwrap()),
        )
    };
    assert_eq!(read_info("gef", "bin100").unwrap().n_obs, 4);
    assert_eq!(read_info("visium_hd", "8 µm").unwrap().n_vars_all, 7);
    let error = read_info("visium_hd", "16um").unwrap_err();
    let IoError::Format(FormatError::UnavailableBin { requested, available }) = error.cause()
    else {
        panic!("{error}")
    };
    assert_eq!((*requested, &available[..]), (Bin::Microns(16), &[Bin::Microns(8)][..]));
    let hint = read_info("gem", "8um").unwrap_err().hint().unwrap();
    assert_eq!(hint.to_string(), "give a size such as `bin = bin50`");
    let error = read_info("xenium", "8um").unwrap_err();
    assert!(matches!(error.cause(), IoError::Format(FormatError::BinNotApplicable(_))), "{error}");
}

#[test]
fn the_error_names_an_unsupported_format() {
    let directory = tempfile::tempdir().unwrap();
    let read_error = |path: &Path| read(path).unwrap_err().to_string();
    let mudata = directory.path().join("modalities.h5");
    let file = rust_hdf5::H5File::create(&mudata).unwrap();
    file.create_group("mod").unwrap();
    file.close().unwrap();
    assert!(read_error(directory.path()).contains("a MuData file"));
    let seurat = directory.path().join("section.RDS");
    std::fs::write(&seurat, "X\n").unwrap();
    assert!(read_error(&seurat).contains("an R object"));
    assert!(read_error(&get_fixture_path("formats")).contains("several inputs"));
    assert!(read_error(&directory.path().join("missing")).contains("no such file"));
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn vendor_samples_agree_with_reference_readers() {
    let expectations: Value = serde_json::from_slice(
        &std::fs::read(get_public_data_path("formats/expected.json")).unwrap(),
    )
    .unwrap();
    for (name, expected) in expectations.as_object().unwrap() {
        let input = [get_public_data_path("formats").join(expected["path"].as_str().unwrap())];
        let mut options = ReadOptions::default();
        options.genome = expected["genome"].as_str().map(String::from);
        if let Some(bins) = expected["n_obs_bin50"].as_u64() {
            assert_eq!(Info::of(&input, &options).unwrap().n_obs as u64, bins, "{name}");
            options.bin = Some(Bin::Points(1));
        }
        let info = serde_json::to_value(Info::of(&input, &options).unwrap()).unwrap();
        let is_close = |actual: &Value, expected_value: &Value| {
            actual == expected_value
                || (actual.as_f64().unwrap() - expected_value.as_f64().unwrap()).abs() < 1e-3
        };
        for key in ["n_obs", "n_vars", "n_vars_all", "total_counts"] {
            assert!(is_close(&info[key], &expected[key]), "{name}: {key} is {}", info[key]);
        }
        if let Some(spots) = expected["n_in_tissue"].as_u64() {
            let study = Study::open(&input, &options, Needs::TABLES).unwrap();
            assert_eq!(study.usage().spot_count as u64, spots, "{name}");
            options.conditions = vec![
                ["in_tissue=1", "in_tissue=0,1"][usize::from(expected["n_obs"] != spots)]
                    .parse()
                    .unwrap(),
            ];
        }
        let study = Study::open(&input, &options, Needs::TABLES).unwrap();
        let dataset = study.dataset();
        assert!(
            expected["first_obs"].is_null() || expected["first_obs"] == dataset.spots().names()[0],
            "{name}"
        );
        assert_eq!(expected["first_gene"], dataset.genes().names()[0], "{name}");
        assert_eq!(dataset.positions().is_ok(), expected["first_xy"].is_array(), "{name}");
        for (axis, expected_value) in
            expected["first_xy"].as_array().into_iter().flatten().enumerate()
        {
            assert!(
                is_close(&dataset.positions().unwrap()[[0, axis]].into(), expected_value),
                "{name}"
            );
        }
    }
}
