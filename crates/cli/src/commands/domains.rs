//! `tissuegraph domains`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use tissuegraph::Domains;
use tissuegraph::align::Axis;
use tissuegraph::data::Layout;
use tissuegraph::io::OutputFile;
use tissuegraph::jobs::DomainsJob;
use tissuegraph::workflows::Setting;
use tissuegraph::workflows::domains::DomainMethod;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{
    ModelArgs, PartitionArgs, ResultArgs, SeedArgs, SeriesArgs, TruthArgs, parse_choice,
};
use crate::outputs::create_output;

/// Find the tissue domains of a section, or the shared domains of several
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph domains sample/outs -k 7 -o domains.h5ad")]
pub struct FindDomains {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    /// The method; a published one uses its paper's defaults [default: parcel]
    #[arg(long, value_parser = PossibleValuesParser::new(DomainMethod::NAMES))]
    method: Option<String>,
    /// GraphST's variant [default: depends on the platform]
    #[arg(long, value_parser = ["visium", "high-resolution"], help_heading = "Model")]
    variant: Option<String>,
    /// The layout of several samples: unrelated, serial, adjoining, or already in one frame [default: as
    /// stored in the file, or separate]
    #[arg(long, value_parser = parse_choice::<Layout>(&["separate", "stacked", "stitched", "given"]), help_heading = "Samples")]
    layout: Option<Layout>,
    /// The axis along which stitched pieces follow each other [default: x, unless they adjoin]
    #[arg(long, value_parser = parse_choice::<Axis>(&["x", "y"]), requires = "layout", help_heading = "Samples")]
    axis: Option<Axis>,
    #[command(flatten)]
    series: SeriesArgs,
    /// The column whose categories are batches, or none [default: each separate or stacked sample]
    #[arg(long, value_name = "COLUMN|none", help_heading = "Model")]
    batch_key: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    partition: PartitionArgs,
    #[command(flatten)]
    seed: SeedArgs,
    #[command(flatten)]
    truth: TruthArgs,
    /// Also save the model, for `apply`
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save_model: Option<PathBuf>,
}

impl FindDomains {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let job = self.build_job()?;
        let mut study = self.input.open(job.get_needs(), console)?;
        let output = self.result.create_output(&study)?;
        let create_model_output =
            |path| create_output(path, self.result.file.force, study.inputs());
        let model_output = self.save_model.as_ref().map(create_model_output).transpose()?;

        let context = console.create_context(self.seed.seed).device(self.model.device);
        let (domains, summary) =
            job.run(&mut study, &context).map_err(|error| self.input.add_input_context(error))?;
        study.write(&output)?;
        model_output.iter().try_for_each(|output| domains.model().save(output))?;
        let paths: Vec<_> =
            [&output].into_iter().chain(&model_output).map(OutputFile::path).collect();
        console.print_outcome(&study, &summary, &paths)
    }

    fn build_job(&self) -> anyhow::Result<DomainsJob> {
        let method = self.method.as_deref().and_then(DomainMethod::from_name).unwrap_or_default();
        let mut method = self.model.override_settings(method)?;
        if let Some(variant) = &self.variant {
            method = Setting::new("variant", variant.as_str()).apply(&method)?;
        }
        let mut params = Domains::params().method(method).partition(self.partition.to_params());
        params.batch_key = self.batch_key.as_deref().map(Into::into).unwrap_or_default();
        let mut job = DomainsJob::new(params)
            .series(self.series.to_options())
            .store(self.result.to_options());
        (job.layout, job.axis, job.truth) = (self.layout, self.axis, self.truth.truth.clone());
        job.validate()?;
        Ok(job)
    }
}
