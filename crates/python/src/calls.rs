//! Each Python function's call into the library.

use std::num::NonZero;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use tissuegraph::align::Axis;
use tissuegraph::anndata::{AnnData, AnnDataSlot, Dict, Element};
use tissuegraph::clustering::ClusterParams;
use tissuegraph::data::{GeneSet, Layout, Note};
use tissuegraph::io::{Export, Info, Needs, ReadOptions, Study, read_gene_sets};
use tissuegraph::jobs::{
    AlignJob, ApplyJob, ClusterJob, DeconvolveJob, DenoiseJob, DomainsJob, MarkersJob, ScoreJob,
    ScoreSummary, SeriesOptions, StoreOptions, SummarizeJob, TrajectoryJob,
};
use tissuegraph::report::{PlotParams, ReportParams};
use tissuegraph::results::tables::{SampleTableSet, tabulate_enrichment, tabulate_markers};
use tissuegraph::workflows::cohort;
use tissuegraph::workflows::domains::{DomainMethod, DomainModel, PartitionParams};
use tissuegraph::workflows::markers::MarkerParams;
use tissuegraph::{CellTypes, Context, Dataset, Domains};

use crate::array_calls::ArrayArguments;
use crate::changes::take_changes;
use crate::error::{Exception, Result, append_hint, append_reference_hint, convert_report_error};
use crate::from_python::build_anndata;
use crate::request::{MethodArguments, OutputArguments, ReadArguments};
use crate::to_python::{Output, flatten_anndata};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Domains {
        method: MethodArguments,
        partition: PartitionParams,
        batch_key: Option<String>,
        layout: Option<Layout>,
        axis: Option<Axis>,
        series: SeriesOptions,
        truth: Option<String>,
        store: StoreOptions,
        model_output: Option<OutputArguments>,
    },
    Cluster(ClusterJob),
    Apply {
        model: PathBuf,
        assign_all: bool,
        truth: Option<String>,
        store: StoreOptions,
    },
    Align {
        method: MethodArguments,
        series: SeriesOptions,
        truth: Option<String>,
        store: StoreOptions,
    },
    Deconvolve {
        labels: Vec<String>,
        method: MethodArguments,
        genes: Vec<String>,
        kept_fraction: Option<f64>,
        max_cell_count: Option<usize>,
        by: Option<String>,
        truth: Option<String>,
        store: StoreOptions,
        reference: ReadArguments,
    },
    Denoise {
        method: MethodArguments,
        genes: Vec<String>,
        store: StoreOptions,
    },
    Trajectory(TrajectoryJob),
    Markers {
        params: MarkerParams,
        top: Option<NonZero<usize>>,
    },
    Enrichment {
        params: MarkerParams,
        gene_sets: Option<Vec<(String, Vec<String>)>>,
        gene_set_file: Option<PathBuf>,
    },
    Summarize(SummarizeJob),
    Score(ScoreJob),
    Export {
        export: Export,
        output: OutputArguments,
    },
    Plot(PlotParams),
    Report {
        params: ReportParams,
        output: OutputArguments,
    },
    Draw {
        spot_count: NonZero<usize>,
    },
    Read {
        paths: Vec<PathBuf>,
        sample_sheet: Option<PathBuf>,
    },
    Info {
        paths: Vec<PathBuf>,
    },
    Stack {
        names: Vec<String>,
    },
    FindClusters(ClusterParams),
    Agreement {},
    Silhouette {},
    Ilisi {},
    Proportions {
        true_types: Vec<String>,
        types: Vec<String>,
    },
}

impl Call {
    pub fn run(self, trees: Vec<Dict>, options: &ReadOptions, context: &Context) -> Result<Output> {
        let mut input = Input { trees: trees.into_iter(), options, context };
        match self {
            Self::Domains {
                method,
                partition,
                batch_key,
                layout,
                axis,
                series,
                truth,
                store,
                model_output,
            } => {
                let mut params = Domains::params()
                    .method(method.into_method::<DomainMethod>()?)
                    .partition(partition);
                params.batch_key = batch_key.as_deref().map(Into::into).unwrap_or_default();
                let mut job = DomainsJob::new(params).series(series).store(store);
                (job.layout, job.axis, job.truth) = (layout, axis, truth);
                let model_output = model_output.map(OutputArguments::create_output).transpose()?;
                input.annotate(
                    |_| job.get_needs(),
                    |study| {
                        let (domains, _) = job.run(study, context)?;
                        Ok(model_output
                            .iter()
                            .try_for_each(|output| domains.model().save(output))?)
                    },
                )
            }
            Self::Cluster(job) => {
                input.annotate(|_| ClusterJob::NEEDS, |study| Ok(job.run(study, context)?))
            }
            Self::Apply { model, assign_all, truth, store } => {
                let mut job =
                    ApplyJob::new(DomainModel::load(model)?.assign_all(assign_all)).store(store);
                job.truth = truth;
                input.annotate(|_| ApplyJob::NEEDS, |study| Ok(job.run(study, context)?))
            }
            Self::Align { method, series, truth, store } => {
                let mut job = AlignJob::default().series(series).store(store);
                (job.method, job.truth) = (method.into_method()?, truth);
                input.annotate(|_| AlignJob::NEEDS, |study| Ok(job.run(study, context)?))
            }
            Self::Deconvolve {
                labels,
                method,
                genes,
                kept_fraction,
                max_cell_count,
                by,
                truth,
                store,
                reference,
            } => {
                let mut params =
                    CellTypes::params("").labels(labels).genes(genes).method(method.into_method()?);
                (params.kept_fraction, params.max_cell_count) =
                    (kept_fraction.unwrap_or(params.kept_fraction), max_cell_count);
                let mut job = DeconvolveJob::new(params).store(store);
                (job.by, job.truth) = (by, truth);
                let reference_data = build_anndata(input.trees.next_back().unwrap_or_default())?;
                input.annotate(
                    |_| DeconvolveJob::NEEDS,
                    |study| {
                        job.validate(study)?;
                        Ok(job.run(
                            study,
                            open_reference(reference_data, reference, context)?,
                            context,
                        )?)
                    },
                )
            }
            Self::Denoise { method, genes, store } => {
                let mut job = DenoiseJob::default().store(store);
                (job.params.method, job.params.genes) = (method.into_method()?, genes);
                let (before, mut study) = input.open_study(|_| DenoiseJob::NEEDS)?;
                job.run(&mut study, context)?;
                let mut after = study.into_anndata();
                let slots =
                    [AnnDataSlot::Obs, AnnDataSlot::Obsm, AnnDataSlot::Obsp, AnnDataSlot::Uns];
                let changes = take_changes(&before, &mut after, &slots);
                Ok(Output::GeneSubset(flatten_anndata(after), changes))
            }
            Self::Trajectory(job) => input.annotate(
                |open| open().map_or(Needs::TABLES, |study| job.get_needs(&study)),
                |study| Ok(job.run(study, context)?),
            ),
            Self::Markers { params, top } => {
                let (job, (_, study)) = (
                    MarkersJob::default().params(params),
                    input.open_study(|_| MarkersJob::NEEDS)?,
                );
                let markers = job.run(&study, context)?;
                Ok(Output::Element(
                    tabulate_markers(&markers, top.map(NonZero::get)).to_data_frame().into(),
                ))
            }
            Self::Enrichment { params, gene_sets, gene_set_file } => {
                let mut job = MarkersJob::default().params(params);
                job.gene_sets = gene_set_file.map(read_gene_sets).transpose()?.unwrap_or_default();
                job.gene_sets.extend(
                    gene_sets.into_iter().flatten().map(|(name, genes)| GeneSet { name, genes }),
                );
                let (_, study) = input.open_study(|_| MarkersJob::NEEDS)?;
                Ok(Output::Element(
                    tabulate_enrichment(&job.run(&study, context)?).to_data_frame().into(),
                ))
            }
            Self::Summarize(job) => {
                let (_, study) = input.open_study(|_| SummarizeJob::NEEDS)?;
                let aggregates = job.run(&study, context)?;
                let SampleTableSet { tables, notes, .. } = SampleTableSet::new(&aggregates);
                notes.into_iter().for_each(|note| context.progress.note(note));
                let frames = tables
                    .into_iter()
                    .filter_map(|(name, table)| Some((name.into(), table?.to_data_frame().into())));
                Ok(Output::Element(Element::Dict(frames.collect())))
            }
            Self::Score(job) => Ok(Output::Json(
                match job.run(&mut input.open_study(|_| ScoreJob::NEEDS)?.1, context)? {
                    ScoreSummary::Labels(scores) => json!(scores),
                    ScoreSummary::Proportions(scores) => json!(scores),
                },
            )),
            Self::Export { export, output } => {
                let output = output.create_output()?.require_extension("csv")?;
                let study = Study::from_anndata(input.take_anndata()?, options, Needs::TABLES)?;
                study.reading_notes().iter().for_each(|note| context.progress.note(note.clone()));
                Ok(Output::Json(json!(study.export(&export, &output)?)))
            }
            Self::Plot(params) => {
                let (_, study) = input.open_study(|open| {
                    open().map_or(Needs::TABLES, |study| params.needs(&study))
                })?;
                params.draw(&study).map(Output::Figure).map_err(convert_report_error)
            }
            Self::Report { params, output } => {
                let output = output.create_output()?.require_extension("html")?;
                let (_, study) = input.open_study(|_| ReportParams::NEEDS)?;
                output.write(params.render(&study).map_err(convert_report_error)?)?;
                Ok(Output::Element(Element::Null))
            }
            Self::Draw { spot_count } => {
                let (_, study) = input.open_study(|_| Needs::SPATIAL)?;
                Ok(input.return_study(Study::from_dataset(cohort::draw(
                    study.dataset(),
                    spot_count.get(),
                    context.seed,
                )?)))
            }
            Self::Read { paths, sample_sheet } => Ok(input.return_study(match sample_sheet {
                Some(sheet) => Study::open_sheet(&sheet, options, Needs::TABLES)?,
                None => Study::open(&paths, options, Needs::TABLES)?,
            })),
            Self::Info { paths } => {
                let mut info = Info::of(&paths, options)?;
                for note in info.problem.iter_mut().chain(&mut info.notes) {
                    *note = append_hint(&note.message, note.hint).into();
                }
                Ok(Output::Json(json!(info)))
            }
            Self::Stack { names } => {
                let samples = names
                    .into_iter()
                    .map(|name| Ok((name, input.take_anndata()?)))
                    .collect::<Result<Vec<_>>>()?;
                Ok(input.return_study(Study::from_anndata_samples(
                    samples,
                    options,
                    Needs::TABLES,
                )?))
            }
            Self::FindClusters(params) => input.take_arrays().find_clusters(&params, context),
            Self::Agreement {} => input.take_arrays().compute_agreement(),
            Self::Silhouette {} => input.take_arrays().compute_silhouette(context),
            Self::Ilisi {} => input.take_arrays().compute_ilisi(context),
            Self::Proportions { true_types, types } => {
                input.take_arrays().score_proportions(true_types, &types)
            }
        }
    }
}

/// The data of a request.
struct Input<'a> {
    trees: std::vec::IntoIter<Dict>,
    options: &'a ReadOptions,
    context: &'a Context<'a>,
}

/// Opens the study without its counts, for a job whose needs depend on what it holds.
type OpenTables<'a> = &'a dyn Fn() -> Option<Study>;

impl Input<'_> {
    fn take_arrays(&mut self) -> ArrayArguments {
        ArrayArguments(self.trees.next().unwrap_or_default())
    }

    fn take_anndata(&mut self) -> Result<AnnData> {
        build_anndata(self.trees.next().unwrap_or_default())
    }

    /// The unmodified tree, and the study of a clone that shares its arrays.
    fn open_study(
        &mut self,
        get_needs: impl FnOnce(OpenTables) -> Needs,
    ) -> Result<(AnnData, Study)> {
        let data = self.take_anndata()?;
        let open = |needs| Study::from_anndata(data.clone(), self.options, needs);
        let study = open(get_needs(&|| open(Needs::TABLES).ok()))?;
        study.notes().into_iter().for_each(|note| self.context.progress.note(note));
        Ok((data, study))
    }

    /// Runs a job that stores results, and returns what it changed.
    fn annotate<T>(
        &mut self,
        get_needs: impl FnOnce(OpenTables) -> Needs,
        run_job: impl FnOnce(&mut Study) -> Result<T>,
    ) -> Result<Output> {
        let (before, mut study) = self.open_study(get_needs)?;
        run_job(&mut study)?;
        Ok(Output::Changes(take_changes(&before, &mut study.into_anndata(), &AnnDataSlot::ALL)))
    }

    /// Returns every spot, so none is reported as left out.
    fn return_study(&self, study: Study) -> Output {
        study.reading_notes().iter().for_each(|note| self.context.progress.note(note.clone()));
        Output::Element(flatten_anndata(study.into_anndata()))
    }
}

fn open_reference(data: AnnData, arguments: ReadArguments, context: &Context) -> Result<Dataset> {
    let study = Study::from_anndata(data, &arguments.into_options()?, Needs::REFERENCE)
        .map_err(Exception::from_reference_error)?;
    for Note { message, hint, .. } in study.notes() {
        context
            .progress
            .note(format!("reference: {}", append_reference_hint(message, hint)).into());
    }
    Ok(study.dataset().clone())
}
