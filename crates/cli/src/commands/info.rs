//! `tissuegraph info`.

use clap::Args;

use crate::console::Console;
use crate::hints::format_note;
use crate::input::InputArgs;

/// Describe an input, and the data that an analysis would use
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph info sample/outs")]
pub struct Info {
    #[command(flatten)]
    input: InputArgs,
}

impl Info {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut info = self.input.read_info()?;
        for note in info.problem.iter_mut().chain(&mut info.notes) {
            *note = format_note(note).into();
        }
        console.print_summary(&info)
    }
}
