//! Choosing the dataset from a file, and stacking several.

use std::path::PathBuf;

use proptest::prelude::*;
use tempfile::TempDir;
use tissuegraph_data::ndarray::{Array2, array};
use tissuegraph_data::{Column, Dataset, Labels, Layout, Scale, Table, sparse};
use tissuegraph_io::annotations::ResultValue;
use tissuegraph_io::{AnnDataSlot, Needs, OutputFile, ReadOptions, Study};

use crate::annotations::insert_entry;

pub fn split_names(names: &str) -> Vec<String> {
    names.split(' ').map(String::from).collect()
}

/// Spots `a`, `b`, … in a row.
pub fn create_section(counts: Array2<f32>, genes: &str) -> Dataset {
    let spots = Table::new(('a'..).take(counts.nrows()).map(String::from).collect());
    let positions = Array2::from_shape_fn((counts.nrows(), 2), |(spot, axis)| (spot * axis) as f64);
    let dataset = Dataset::with_tables(
        sparse::from_dense(counts.view()),
        spots,
        Table::new(split_names(genes)),
    );
    dataset.unwrap().with_positions(positions).unwrap()
}

pub fn save_study(directory: &TempDir, name: &str, study: &Study) -> PathBuf {
    let path = directory.path().join(name);
    study.write(&OutputFile::new(&path, false, &[]).unwrap()).unwrap();
    path
}

pub fn open_study(path: &PathBuf, needs: Needs) -> Study {
    Study::open(&[path], &ReadOptions::default(), needs).unwrap()
}

pub fn create_counts() -> Array2<f32> {
    array![[100.0, 200.0, 300.0], [0.0, 0.0, 0.0], [1.0, 2.0, 0.0], [50.0, 0.0, 100.0]]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]
    #[test]
    fn datasets_survive_a_file(
        rows in prop::collection::vec((prop::array::uniform5(0..3u8), any::<[i16; 3]>(), prop::option::of("\\PC{1,4}"), "\\PC{0,6}"), 2..40),
    ) {
        let counts = Array2::from_shape_fn((rows.len(), 5), |(spot, gene)| f32::from(rows[spot].0[gene]));
        let positions = Array2::from_shape_fn((rows.len(), 3), |(spot, axis)| f64::from(rows[spot].1[axis]) + spot as f64 / 64.0);
        let mut spots = Table::new(rows.iter().map(|row| row.3.clone()).collect());
        spots.insert("label", Column::Labels(Labels::from_names(rows.iter().map(|row| row.2.as_ref()))))?;
        let dataset = Dataset::with_tables(sparse::from_dense(counts.view()), spots, Table::new(split_names("a b a é 1")))?
            .with_positions(positions)?
            .with_samples(Labels::from_clusters(&Vec::from_iter((0..rows.len() as u32).map(|spot| spot % 2))), Layout::Stacked)?;
        let directory = tempfile::tempdir()?;
        let path = save_study(&directory, "out.h5ad", &Study::from_dataset(dataset.clone()));
        let study = Study::from_bytes(&std::fs::read(path)?, &ReadOptions::default(), Needs::SPATIAL.min_counts(0.0))?;
        let read = study.dataset();
        prop_assert_eq!(read.counts(), dataset.counts());
        prop_assert_eq!(read.positions()?, dataset.positions()?);
        prop_assert_eq!((read.spots().names(), read.genes()), (dataset.spots().names(), dataset.genes()));
        prop_assert_eq!(read.spots().column("label")?, dataset.spots().column("label")?);
        prop_assert_eq!((read.samples(), read.layout()), (dataset.samples(), Layout::Stacked));
    }
}

#[test]
fn the_counts_are_found_and_never_logged_twice() {
    let directory = tempfile::tempdir().unwrap();
    let mut study = Study::from_dataset(create_section(create_counts().mapv(f32::ln_1p), "A B C"));
    let logged = open_study(&save_study(&directory, "logged.h5ad", &study), Needs::COUNTS);
    assert_eq!(logged.dataset().depths(), [600.0, 3.0, 150.0]);
    assert_eq!(logged.dataset().scale(), Scale::Counts);

    insert_entry(
        &mut study,
        AnnDataSlot::Layers,
        "scaled",
        ResultValue::Matrix((create_counts() - 7.0).into()),
    );
    insert_entry(
        &mut study,
        AnnDataSlot::Layers,
        "umis",
        ResultValue::Matrix((create_counts() * 2.0).into()),
    );
    let path = save_study(&directory, "layered.h5ad", &study);
    let layered = open_study(&path, Needs::COUNTS);
    assert_eq!(
        layered.notes()[0].message,
        "X does not hold counts, so they are taken from layers[\"umis\"]"
    );
    assert_eq!(layered.dataset().depths(), [1200.0, 6.0, 300.0]);
    let options = ReadOptions::default().layer("scaled");
    assert!(
        Study::open(&[path], &options, Needs::COUNTS)
            .unwrap_err()
            .to_string()
            .contains("negative values")
    );
}

#[test]
fn spots_are_chosen_by_joined_columns() {
    let directory = tempfile::tempdir().unwrap();
    let input = [save_study(
        &directory,
        "in.h5ad",
        &Study::from_dataset(create_section(create_counts(), "A B C")),
    )];
    let table = directory.path().join("more.csv");
    std::fs::write(&table, "barcode,region,u,v\nd,cortex,1,2\nc,stem,3,4\na,cortex,,\n").unwrap();
    let select_spots = |condition: &str, positions: &[&str]| {
        let mut options = ReadOptions::default().obs([table.clone()]);
        options.conditions = condition.split(' ').map(|text| text.parse().unwrap()).collect();
        options.positions = positions.iter().map(|&name| name.into()).collect();
        let study = Study::open(&input, &options, Needs::TABLES);
        study.map_or_else(
            |error| error.cause().to_string(),
            |study| study.dataset().spots().names().concat(),
        )
    };
    assert_eq!(select_spots("region=cortex", &[]), "ad");
    assert_eq!(select_spots("region!=cortex", &[]), "bc");
    assert_eq!(select_spots("region=cortex,stem", &["u", "v"]), "cd");
    assert_eq!(select_spots("region=cortex,stem region!=stem", &[]), "ad");
    assert_eq!(select_spots("region!=stem region=cortex,stem", &[]), "ad");
    assert_eq!(
        select_spots("region=liver", &[]),
        "no spot has the region \"liver\"; the values are: cortex, stem"
    );
}

#[test]
fn a_stack_keeps_all_genes_and_remembers_its_samples() {
    let directory = tempfile::tempdir().unwrap();
    let write_section = |name, counts, genes| {
        save_study(&directory, name, &Study::from_dataset(create_section(counts, genes)))
    };
    let inputs = [
        write_section("z.h5ad", array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "A B C"),
        write_section("y.h5ad", array![[7.0, 8.0, 9.0]].mapv(f32::ln_1p), "D C A"),
        write_section("x.h5ad", array![[1.0]], "E"),
    ];
    let error =
        Study::open(&inputs, &ReadOptions::default(), Needs::COUNTS).unwrap_err().to_string();
    assert!(error.contains("x.h5ad: the input has no gene in common"), "{error}");

    let sheet = directory.path().join("samples.csv");
    std::fs::write(&sheet, "Path,sample,dose\nz.h5ad,z,1.5\ny.h5ad,y,0\n").unwrap();
    let from_sheet = Study::open_sheet(&sheet, &ReadOptions::default(), Needs::COUNTS).unwrap();
    assert_eq!(
        from_sheet.dataset().spots().column("dose").unwrap(),
        &Column::Numbers(vec![1.5, 1.5, 0.0])
    );

    let mut study = Study::open(&inputs[..2], &ReadOptions::default(), Needs::COUNTS).unwrap();
    let aligned = array![[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]];
    let unaligned = study.dataset().positions().unwrap().to_owned();
    insert_entry(
        &mut study,
        AnnDataSlot::Obsm,
        "spatial_aligned",
        ResultValue::AlignedPositions(aligned.clone(), Layout::Stitched),
    );
    let saved = open_study(&save_study(&directory, "all.h5ad", &study), Needs::COUNTS);
    for dataset in [from_sheet.dataset(), study.dataset(), saved.dataset()] {
        assert_eq!(dataset.spots().names(), ["a", "b", "a"]);
        assert_eq!(dataset.samples().unwrap().names(), ["z", "y"]);
        assert_eq!(dataset.counts().to_dense(), array![[1.0, 3.0], [4.0, 6.0], [9.0, 8.0]]);
    }
    assert_eq!(
        (study.dataset().layout(), saved.dataset().layout()),
        (Layout::Stitched, Layout::Stitched)
    );
    assert_eq!(saved.dataset().positions().unwrap(), aligned);
    assert_eq!(saved.read_image_positions().unwrap(), unaligned);
}

#[test]
fn a_gene_that_a_sample_lacks_is_never_analysed() {
    let directory = tempfile::tempdir().unwrap();
    let write_section = |name, counts, genes| {
        save_study(&directory, name, &Study::from_dataset(create_section(counts, genes)))
    };
    let whole = write_section("whole.h5ad", array![[1.0, 2.0]], "A B");
    let part = write_section("part.h5ad", array![[3.0]], "A");
    let open_stack = |paths: &[&PathBuf], sample_key: Option<&str>| {
        let mut options = ReadOptions::default();
        options.sample_key = sample_key.map(String::from);
        Study::open(paths, &options, Needs::COUNTS).unwrap()
    };
    let stack = save_study(&directory, "stack.h5ad", &open_stack(&[&whole, &part], None));
    assert_eq!(open_stack(&[&stack], Some("none")).dataset().genes().names(), ["A"]);
    assert_eq!(open_stack(&[&stack, &whole], None).dataset().genes().names(), ["A"]);
}

#[test]
fn images_are_kept_by_sample() {
    let inputs = ["formats/visium/outs", "formats/h5ad", "formats/visium_hd"]
        .map(tissuegraph_fixtures::get_fixture_path);
    let study = Study::open(&inputs, &ReadOptions::default(), Needs::SPATIAL).unwrap();
    assert_eq!(study.dataset().samples().unwrap().names(), ["visium", "h5ad", "visium_hd"]);
    let image = study.read_image(Some("visium_hd"), &["hires", "lowres"]).unwrap().unwrap();
    assert_eq!(
        (image.pixels[[3, 3, 1]], image.scale, image.spot_diameter),
        (120, 0.08, Some(30.0))
    );
    assert_eq!(study.read_image(Some("h5ad"), &["lowres"]).unwrap(), None);
}

#[test]
fn a_sample_with_a_slash_in_its_name_keeps_its_image() {
    let directory = tempfile::tempdir().unwrap();
    let [visium, other] =
        ["formats/visium/outs", "formats/h5ad"].map(tissuegraph_fixtures::get_fixture_path);
    let sheet = directory.path().join("samples.csv");
    let rows = format!("path,sample\n{},Apoe+/-\n{},WT\n", visium.display(), other.display());
    std::fs::write(&sheet, rows).unwrap();
    let stack = Study::open_sheet(&sheet, &ReadOptions::default(), Needs::SPATIAL).unwrap();
    let saved = open_study(&save_study(&directory, "stack.h5ad", &stack), Needs::TABLES);
    assert!(saved.read_image(Some("Apoe+/-"), &["lowres"]).unwrap().is_some());
}
