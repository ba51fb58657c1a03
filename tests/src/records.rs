//! Run records round-trip through a file, and those of earlier releases are read completely.

use tissuegraph::io::{AnnDataSlot, Export, Needs, OutputFile, ReadOptions, Study};
use tissuegraph::jobs::{
    AlignJob, ApplyJob, ClusterJob, DeconvolveJob, DenoiseJob, DomainsJob, StoreOptions,
    TrajectoryJob,
};
use tissuegraph::report::ReportParams;
use tissuegraph::results::{
    Overwrite, RunRecord, StoredRecord, find_proportions_key, read_records,
};
use tissuegraph::workflows::domains::PartitionParams;
use tissuegraph::{CellTypes, Context, Domains};

const EXPORT_HEADER: &str = "barcode,sample,x,y,x_aligned,y_aligned,domain,domain_confidence,coarse,coarse_confidence,\
    types_top,types_fit,0,1,2,types_half_0,types_half_1";

/// The results of `fixtures/results/generate_results.py`, as a release without manifests stored them.
fn open_released_results() -> Study {
    let path = tissuegraph_fixtures::get_fixture_path("results/without_manifest.h5ad");
    Study::open(&[path], &ReadOptions::default(), Needs::SPATIAL).unwrap()
}

/// The same jobs, run again by this version and read back from a file.
fn rerun_jobs() -> Study {
    let (mut study, context) = (open_released_results(), Context::default());
    let store = StoreOptions::default().overwrite(Overwrite::Replace);
    AlignJob::default().store(store.clone()).run(&mut study, &context).unwrap();
    DomainsJob::new(Domains::params())
        .truth("label")
        .store(store.clone())
        .run(&mut study, &context)
        .unwrap();
    let job = ClusterJob::default().params(PartitionParams::default().count(2));
    job.store(store.clone().key("coarse")).run(&mut study, &context).unwrap();
    let job =
        DeconvolveJob::new(CellTypes::params("label").labels(vec!["label".into(), "half".into()]))
            .by("domain");
    let reference = study.dataset().clone();
    job.store(store.clone().key("types")).run(&mut study, reference, &context).unwrap();
    TrajectoryJob::default().store(store.clone()).run(&mut study, &context).unwrap();
    DenoiseJob::default().store(store).run(&mut study, &context).unwrap();
    let records = read_records(&study);
    let saved = Study::from_bytes(
        &write_to_bytes(|output| study.write(output).unwrap()),
        &ReadOptions::default(),
        Needs::SPATIAL,
    )
    .unwrap();
    let list_typed = |records: Vec<StoredRecord>| {
        Vec::from_iter(records.into_iter().map(|stored| stored.record))
    };
    assert!(
        list_typed(read_records(&saved))
            .iter()
            .all(|record| list_typed(records.clone()).contains(record))
    );
    saved
}

fn write_to_bytes(write: impl FnOnce(&OutputFile)) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let output = OutputFile::new(directory.path().join("output"), false, &[]).unwrap();
    write(&output);
    std::fs::read(output.path()).unwrap()
}

#[test]
fn every_record_is_typed_exported_and_reported() {
    for study in [open_released_results(), rerun_jobs()] {
        let records = read_records(&study);
        assert_eq!(records.len(), 6);
        for stored in &records {
            let has_summary = match stored.record.as_ref().expect(&stored.key) {
                RunRecord::Align(record) => record.summary.is_some(),
                RunRecord::Domains(record) => record.summary.as_ref().is_some_and(|summary| {
                    summary.scores.agreement.is_some() && !summary.count_scores.is_empty()
                }),
                RunRecord::Apply(record) => record.summary.is_some(),
                RunRecord::Cluster(record) => {
                    record.summary.is_some() && record.settings.method.is_some()
                }
                RunRecord::Deconvolve(record) => {
                    record.summary.as_ref().is_some_and(|summary| !summary.groups.is_empty())
                }
                RunRecord::Denoise(record) => record.summary.is_some(),
                RunRecord::Trajectory(record) => record.summary.groups.is_some(),
            };
            assert!(has_summary, "{stored:?}");
        }
        assert_eq!(find_proportions_key(&study).unwrap(), "types");

        let table = write_to_bytes(|output| {
            assert_eq!(study.export(&Export::default(), output).unwrap(), 192)
        });
        assert_eq!(String::from_utf8(table).unwrap().lines().next(), Some(EXPORT_HEADER));
        let page = ReportParams::default().render(&study).unwrap();
        for phrase in [
            "to a common coordinate frame",
            "192 spots were embedded",
            "into 2 domains (“coarse”)",
            "single-cell reference",
            "was denoised",
            "summarised with PAGA",
        ] {
            assert!(page.contains(phrase), "{phrase}");
        }
    }
}

#[test]
fn replacing_an_embedding_drops_its_dependents_with_and_without_a_manifest() {
    for mut study in [open_released_results(), rerun_jobs()] {
        let (store, context) =
            (StoreOptions::default().overwrite(Overwrite::Replace), Context::default());
        let model = Domains::params().count(3).fit(study.dataset()).unwrap().model().clone();
        ApplyJob::new(model).store(store).run(&mut study, &context).unwrap();
        assert!(
            !study.contains_key(AnnDataSlot::Obs, "coarse")
                && !study.contains_key(AnnDataSlot::Obsm, "X_umap")
                && !study.contains_key(AnnDataSlot::Uns, "paga")
        );
        let records: Vec<_> =
            read_records(&study).into_iter().filter_map(|stored| stored.record).collect();
        assert_eq!(records.len(), 4);
        assert!(matches!(&records[1], RunRecord::Apply(record) if record.summary.is_some()));
        let has_no_groups = |record: &RunRecord| matches!(record, RunRecord::Deconvolve(record) if record.summary.as_ref().is_some_and(|summary| summary.groups.is_empty()));
        assert!(records.iter().any(has_no_groups));
    }
}

#[test]
fn a_clustering_that_replaces_the_domains_inherits_their_dependence_on_the_alignment() {
    let (mut study, context) = (rerun_jobs(), Context::default());
    let store = StoreOptions::default().overwrite(Overwrite::Replace);
    ClusterJob::default().store(store.clone()).run(&mut study, &context).unwrap();
    assert!(study.contains_key(AnnDataSlot::Obsm, "X_tissuegraph"));
    AlignJob::default().store(store).run(&mut study, &context).unwrap();
    assert!(
        !study.contains_key(AnnDataSlot::Obsm, "X_tissuegraph")
            && !study.contains_key(AnnDataSlot::Obs, "domain")
    );
}
