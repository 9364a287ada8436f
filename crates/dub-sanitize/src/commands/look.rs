//! The options that choose how a command's output looks.

use clap::{Args, ColorChoice, ValueEnum};
use dub_sanitize_core::{Format, Terminal, Verbosity};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FormatName {
    Human,
    Json,
}

#[derive(Args, Debug)]
pub struct Look {
    /// With json, standard output holds one document and nothing else
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    format: FormatName,
    /// When to use colour; auto honours NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto", num_args = 0..=1, default_missing_value = "always")]
    color: ColorChoice,
}

impl Look {
    pub fn terminal(&self, verbosity: Verbosity) -> Terminal {
        let format = match self.format {
            FormatName::Human => Format::Human,
            FormatName::Json => Format::Json,
        };
        let color = (self.color != ColorChoice::Auto).then_some(self.color == ColorChoice::Always);
        Terminal::new(format, color, verbosity)
    }
}

/// `Look`, and how much to say about a run of tests.
#[derive(Args, Debug)]
#[command(next_help_heading = "Output")]
pub struct RunOutput {
    #[command(flatten)]
    look: Look,
    /// Show only what went wrong, and the summary
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
    /// Show every test and every stack frame
    #[arg(short, long)]
    verbose: bool,
}

impl RunOutput {
    pub fn terminal(&self) -> Terminal {
        self.look.terminal(match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        })
    }
}
