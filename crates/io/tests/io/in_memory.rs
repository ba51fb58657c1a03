//! A tree in memory gives the same dataset, notes and errors as its file.

use tissuegraph_io::{AnnData, IoError, Needs, PositionError, ReadOptions, SampleError, Study};

const SECTION_PATH: &str = "formats/h5ad/section.h5ad";

fn read_tree() -> AnnData {
    AnnData::read_h5ad(tissuegraph_fixtures::get_fixture_path(SECTION_PATH)).unwrap()
}

#[test]
fn a_tree_gives_the_dataset_of_its_file() {
    let (path, options) =
        (tissuegraph_fixtures::get_fixture_path(SECTION_PATH), ReadOptions::default());
    let expected = Study::open(&[path], &options, Needs::SPATIAL).unwrap();
    let actual = Study::from_anndata(read_tree(), &options, Needs::SPATIAL).unwrap();
    assert_eq!(actual.dataset().counts(), expected.dataset().counts());
    assert_eq!(actual.dataset().positions().unwrap(), expected.dataset().positions().unwrap());
    assert_eq!((actual.usage(), actual.notes()), (expected.usage(), expected.notes()));
    assert!(actual.inputs().is_empty());
}

#[test]
fn a_tree_without_positions_is_rejected_with_a_hint() {
    let mut data = read_tree();
    data.obsm.clear();
    data.obs.columns.clear();
    let error = Study::from_anndata(data, &ReadOptions::default(), Needs::SPATIAL).unwrap_err();
    assert!(matches!(error.cause(), IoError::Position(PositionError::Missing)), "{error}");
    assert!(error.hint().unwrap().to_string().contains("`positions = X,Y`"));
}

#[test]
fn named_trees_are_stacked_as_samples() {
    let stack = |names: &[&str]| {
        let samples = names.iter().map(|&name| (name.to_owned(), read_tree()));
        Study::from_anndata_samples(samples, &ReadOptions::default(), Needs::SPATIAL)
    };
    let study = stack(&["treated", "control"]).unwrap();
    assert_eq!(study.dataset().samples().unwrap().names(), ["treated", "control"]);
    assert_eq!(study.dataset().counts().shape(), (24, 6));
    assert!(matches!(stack(&["a", "a"]), Err(IoError::Sample(SampleError::DuplicateName(_)))));
    assert!(stack(&[]).is_err());
}
