//! `tissuegraph plot`.

use clap::Args;
use tissuegraph::report::{Format, PlotParams, View};

use crate::console::{Console, NoSummary};
use crate::input::InputArgs;
use crate::options::{OutputArgs, parse_choice};

/// Draw domains, a gene, a cell type or any column as PNG or SVG; or UMAP, PAGA or the score of each domain count
#[derive(Args)]
#[command(after_help = "Examples:
  tissuegraph plot domains.h5ad -o domains.png
  tissuegraph plot domains.h5ad --color MBP -o mbp.svg
  tissuegraph plot trajectory.h5ad --view paga -o paga.svg")]
pub struct Plot {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// A column, a gene, a cell type of the proportions, or KEY:NAME for a column of obsm [default: domain]
    #[arg(long, alias = "colour", value_name = "COLUMN|GENE")]
    color: Option<String>,
    /// What to show [default: tissue]
    #[arg(long, value_parser = parse_choice::<View>(&["tissue", "overlay", "umap", "paga", "counts"]))]
    view: Option<View>,
    /// Take the gene from the layer that `denoise` stored
    #[arg(long, value_name = "LAYER", num_args = 0..=1, require_equals = true, default_missing_value = "denoised", requires = "color")]
    denoised: Option<String>,
    /// The key under which the domains or the trajectory were stored
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Omit the tissue image
    #[arg(long)]
    no_image: bool,
    /// The title [default: the plotted variable]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

impl Plot {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let format = Format::of(&self.output.output)?;
        let mut params = PlotParams::default().no_image(self.no_image);
        (params.color, params.view, params.denoised) =
            (self.color.clone(), self.view, self.denoised.clone());
        (params.key, params.title) = (self.key.clone(), self.title.clone());
        let study = self.input.open_as_needed(|tables| params.needs(tables), console)?;
        let output =
            self.output.create_output(&study, if format == Format::Png { "png" } else { "svg" })?;
        output.write(
            params
                .draw(&study)
                .map_err(|error| self.input.add_input_context(error))?
                .encode(format),
        )?;
        console.print_outcome(&study, &NoSummary {}, &[output.path()])
    }
}
