//! Inserting annotations into a study, and exporting them.

use serde_json::{Value, json};
use tissuegraph_data::ndarray::{Array2, array};
use tissuegraph_data::{Column, Labels, Layout, sparse};
use tissuegraph_io::AnnDataSlot::{self, Layers, Obs, Obsm, Obsp};
use tissuegraph_io::annotations::{
    Annotations, Dependencies, Overwrite, Record, ResultKey, ResultValue, Role,
};
use tissuegraph_io::{
    Export, ExportStyle, IoError, Needs, OutputFile, ReadOptions, ResultError, Study,
};

use crate::study::{create_counts, create_section, open_study, save_study, split_names};

type Entry = (ResultKey, ResultValue);

pub fn insert_entry(study: &mut Study, slot: AnnDataSlot, key: &str, value: ResultValue) {
    let entries = vec![(ResultKey::new(slot, key, Role::Auxiliary), value)];
    study.insert(Annotations::new(entries, None), Overwrite::Refuse).unwrap();
}

fn create_labels(key: &str, role: Role, names: &str) -> Entry {
    let labels = Labels::from_names(names.split(' ').map(Some));
    (ResultKey::new(Obs, key, role), ResultValue::Column(Column::Labels(labels)))
}

fn create_matrix(key: &str) -> Entry {
    (ResultKey::new(Obsm, key, Role::Auxiliary), ResultValue::Matrix(Array2::zeros((4, 2)).into()))
}

fn create_job(key: &str, fields: Value, inputs: &[&str], entries: Vec<Entry>) -> Annotations {
    let dependencies = Dependencies {
        inputs: inputs.iter().map(|&key| key.into()).collect(),
        ..Default::default()
    };
    let record =
        Record { key: key.into(), fields: fields.as_object().unwrap().clone(), dependencies };
    Annotations::new(entries, Some(record))
}

fn export_to_string(study: &Study, style: ExportStyle) -> String {
    let directory = tempfile::tempdir().unwrap();
    let output = OutputFile::new(directory.path().join("out.csv"), false, &[]).unwrap();
    study.export(&Export::default().style(style), &output).unwrap();
    std::fs::read_to_string(output.path()).unwrap()
}

#[test]
fn results_are_expanded_to_the_inputs_spots() {
    let directory = tempfile::tempdir().unwrap();
    let input = Study::from_dataset(create_section(create_counts(), "A Blank-1 C"));
    let mut study = open_study(&save_study(&directory, "in.h5ad", &input), Needs::SPATIAL);
    assert_eq!(
        study.notes()[1].message,
        "2 of 4 spots are left out: 1 without counts, 1 with fewer than 10 counts"
    );
    assert_eq!(study.dataset().counts().to_dense(), array![[100.0, 300.0], [50.0, 100.0]]);

    let (types, proportions) = (split_names("=1+1 L2/3"), array![[0.1, 0.9], [1.0, 0.0]]);
    let entries = vec![
        create_labels("domain", Role::Partition, "=1+1 L2/3"),
        (
            ResultKey::new(Obsm, "proportions", Role::Table),
            ResultValue::Table(types.clone(), proportions.clone()),
        ),
        (
            ResultKey::new(Obsp, "graph", Role::Auxiliary),
            ResultValue::Sparse(sparse::from_dense(proportions.view())),
        ),
        (
            ResultKey::new(Layers, "denoised", Role::Auxiliary),
            ResultValue::GeneSubsetLayer(vec![1], array![[0.5], [1.5]].into()),
        ),
    ];
    let annotations = create_job("domain", json!({"seed": 3}), &[], entries);
    study.insert(annotations.clone(), Overwrite::Refuse).unwrap();
    let error = study.insert(annotations, Overwrite::Refuse).unwrap_err();
    assert!(matches!(error.cause(), IoError::Result(ResultError::KeyExists { .. })));

    let mut saved = open_study(&save_study(&directory, "out.h5ad", &study), Needs::TABLES);
    assert_eq!(
        export_to_string(&saved, ExportStyle::Table),
        "barcode,sample,x,y,domain,'=1+1,L2/3\na,out,0,0,'=1+1,0.1,0.9\nb,out,0,1,,,\nc,out,0,2,,,\nd,out,0,3,L2/3,1,0\n"
    );
    assert_eq!(
        export_to_string(&saved, ExportStyle::XeniumExplorer),
        "cell_id,group\na,'=1+1\nd,L2/3\n"
    );
    saved.retain_spots("without results", |spot| spot % 3 == 0).unwrap();
    assert_eq!(saved.read_obsm_frame("proportions").unwrap(), (types, proportions));
    assert_eq!(saved.dataset().genes().names(), ["C"]);
    assert_eq!(saved.read_layer("denoised", &[0]).unwrap(), array![[0.5], [1.5]]);
    assert_eq!(saved.read_uns(&["tissuegraph", "domain", "seed"]).unwrap(), Some(json!(3)));
    assert_eq!(
        saved.read_uns(&["tissuegraph", "domain", "left_out", "spots"]).unwrap(),
        Some(json!([1, 1]))
    );
}

#[test]
fn a_failed_insertion_changes_nothing() {
    let mut study = Study::from_dataset(create_section(create_counts(), "A B C"));
    study
        .insert(
            create_job("first", json!({"job": "a"}), &[], vec![create_matrix("X")]),
            Overwrite::Refuse,
        )
        .unwrap();
    let create_layer = |genes| {
        (
            ResultKey::new(Layers, "cut", Role::Auxiliary),
            ResultValue::GeneSubsetLayer(genes, Array2::zeros((4, 1)).into()),
        )
    };
    let invalid_entries = [
        create_labels("short", Role::Column, "a"),
        create_labels("_index", Role::Column, "a b c d"),
        (ResultKey::new(Obsp, "dense", Role::Auxiliary), create_matrix("").1),
    ];
    let records = study.read_raw_records();
    for entry in invalid_entries {
        let entries = vec![
            create_matrix("X"),
            create_layer(vec![1]),
            create_labels("new", Role::Column, "a b c d"),
            entry,
        ];
        assert!(
            study
                .insert(create_job("second", json!({"job": "b"}), &[], entries), Overwrite::Replace)
                .is_err()
        );
        assert_eq!((study.read_raw_records(), study.dataset().gene_count()), (records.clone(), 3));
        assert!(!study.contains_key(Obs, "new") && !study.contains_key(Layers, "cut"));
    }
    let entries = vec![create_layer(vec![3])];
    assert!(study.insert(Annotations::new(entries, None), Overwrite::Refuse).is_err());
}

#[test]
fn replacing_a_matrix_drops_its_transitive_dependents() {
    let mut study = Study::from_dataset(create_section(create_counts(), "A B C"));
    let create_embedding =
        || create_job("first", json!({"job": "a"}), &[], vec![create_matrix("X")]);
    let annotations = (create_embedding())
        .chain(create_job("second", json!({"job": "b"}), &["X"], vec![create_matrix("Y")]))
        .chain(create_job(
            "third",
            json!({"job": "c"}),
            &["Y"],
            vec![create_labels("z", Role::Column, "a b c d")],
        ))
        .chain(create_job("unrelated", json!({"job": "b"}), &[], vec![create_matrix("W")]));
    study.insert(annotations, Overwrite::Refuse).unwrap();
    let insertion = study.insert(create_embedding(), Overwrite::Replace).unwrap();
    assert_eq!(insertion.dropped, [(Obs, split_names("z")), (Obsm, split_names("Y"))]);
    let record_keys: Vec<_> =
        study.read_raw_records().into_iter().map(|record| record.key).collect();
    assert_eq!(record_keys, ["unrelated", "first"]);
    assert!(study.dataset().spots().column("z").is_err());
}

#[test]
fn an_export_has_every_result_and_nothing_else() {
    let mut study = Study::from_dataset(create_section(array![[1.0]], "A"));
    let create_table = |key, role, name| {
        (ResultKey::new(Obsm, key, role), ResultValue::Table(split_names(name), array![[1.0]]))
    };
    let user_entries = vec![
        create_labels("domain_mine", Role::Column, "x"),
        create_table("types_mine", Role::Table, "other"),
    ];
    let type_entries = vec![
        create_table("types", Role::Table, "T"),
        create_labels("types_top", Role::Column, "T"),
        create_table("types_scratch", Role::Auxiliary, "hidden"),
    ];
    let annotations = (Annotations::new(user_entries, None))
        .chain(create_job("types", json!({"job": "a"}), &[], type_entries))
        .chain(create_job(
            "regions",
            json!({"job": "b"}),
            &[],
            vec![create_labels("regions", Role::Partition, "1")],
        ));
    study.insert(annotations, Overwrite::Refuse).unwrap();
    let table = export_to_string(&study, ExportStyle::Table);
    assert_eq!(table.lines().next(), Some("barcode,sample,x,y,regions,types_top,T"));
}

#[test]
fn no_record_replaces_the_studys_metadata() {
    let mut study = Study::from_dataset(create_section(create_counts(), "A B C"));
    for key in ["study", "version"] {
        let error =
            study.insert(create_job(key, json!({"job": "a"}), &[], Vec::new()), Overwrite::Replace);
        assert!(matches!(error, Err(IoError::Result(ResultError::ReservedKey(_)))));
    }
}

#[test]
fn jobs_that_share_a_key_keep_their_records() {
    for order in [["domains", "deconvolve", "denoise"], ["deconvolve", "denoise", "domains"]] {
        let mut study = Study::from_dataset(create_section(create_counts(), "A B C"));
        for (index, &job) in order.iter().chain(&order).enumerate() {
            let entries = Vec::from_iter(
                (job == "domains").then(|| create_labels("run", Role::Partition, "a b c d")),
            );
            let fields = json!({"job": job, "is_rerun": index >= order.len()});
            study.insert(create_job("run", fields, &[], entries), Overwrite::Replace).unwrap();
        }
        for (key, job) in
            [("run", "domains"), ("run_deconvolve", "deconvolve"), ("run_denoise", "denoise")]
        {
            let record = study.read_uns(&["tissuegraph", key]).unwrap().unwrap();
            assert_eq!((&record["job"], &record["is_rerun"]), (&json!(job), &json!(true)));
        }
    }
}

#[test]
fn an_aligned_file_keeps_the_source_of_its_unaligned_positions() {
    let (directory, microns) = (tempfile::tempdir().unwrap(), array![[7.0, 1.0], [9.0, 4.0]]);
    let dataset = create_section(array![[1.0], [2.0]], "A")
        .with_samples(Labels::from_clusters(&[0, 1]), Layout::Separate);
    let mut study = Study::from_dataset(dataset.unwrap());
    insert_entry(&mut study, Obsm, "microns", ResultValue::Matrix(microns.to_shared()));
    let options = ReadOptions::default().positions(split_names("microns"));
    let mut study =
        Study::open(&[save_study(&directory, "a.h5ad", &study)], &options, Needs::COUNTS).unwrap();
    insert_entry(
        &mut study,
        Obsm,
        "aligned",
        ResultValue::AlignedPositions(Array2::zeros((2, 2)), Layout::Stacked),
    );
    let aligned = open_study(&save_study(&directory, "b.h5ad", &study), Needs::COUNTS);
    assert_eq!(
        aligned.read_unaligned_dataset().unwrap().positions().unwrap(),
        microns.mapv(f64::from)
    );
}
