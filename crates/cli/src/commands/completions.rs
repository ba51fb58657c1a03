//! `tissuegraph completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph completions bash > tissuegraph.bash")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "tissuegraph", &mut script);
        crate::console::write_stdout(&script)
    }
}
