//! The two output streams and the progress bar. Results go to standard output; the rest to standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::finding::Style;
use super::human;
use crate::base::error::Error;
use crate::base::exit::Exit;
use crate::base::sync::lock;
use crate::base::text::printable;
use crate::stages::build::Progress;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    #[default]
    Normal,
    Verbose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Human,
    Json,
}

pub struct Terminal {
    pub format: Format,
    pub verbosity: Verbosity,
    /// For standard output, and for standard error.
    pub style: Style,
    pub side_style: Style,
    bar: Mutex<Option<ProgressBar>>,
    may_animate: bool,
    failure: OnceLock<io::Error>,
}

impl Progress for Terminal {
    fn begin(&self, activity: &str, steps: usize) {
        Terminal::begin(self, activity, Some(steps));
    }

    fn step(&self) {
        Terminal::step(self);
    }
}

impl Terminal {
    /// With no choice of `color`, each stream has it if it is a terminal and `NO_COLOR` is not set.
    pub fn new(format: Format, color: Option<bool>, verbosity: Verbosity) -> Self {
        let style = |term: console::Term, by_default: bool| Style {
            color: color.unwrap_or(by_default),
            width: term.size_checked().map_or(Style::PLAIN.width, |(_, columns)| columns.into()),
            verbose: verbosity == Verbosity::Verbose,
        };
        Self {
            format,
            verbosity,
            style: style(console::Term::stdout(), console::colors_enabled()),
            side_style: style(console::Term::stderr(), console::colors_enabled_stderr()),
            bar: Mutex::default(),
            may_animate: verbosity > Verbosity::Quiet
                && io::stderr().is_terminal()
                && (format == Format::Json || io::stdout().is_terminal()),
            failure: OnceLock::new(),
        }
    }

    /// Text for people, which a JSON report replaces.
    pub fn say(&self, text: &str) {
        if self.format == Format::Human {
            self.write(|out| out.write_all(text.as_bytes()));
        }
    }

    pub fn aside(&self, text: &str) {
        self.without_bar(|| drop(io::stderr().write_all(text.as_bytes())));
    }

    /// What a user's program or hook printed. It goes wherever the human report does not spoil a JSON one.
    pub fn relay(&self, text: &str) {
        if self.format == Format::Human { self.say(text) } else { self.aside(text) }
    }

    pub fn remark(&self, label: &str, text: &str) {
        self.aside(&human::remark(label, text, self.side_style));
    }

    pub fn error(&self, error: &Error) {
        self.aside(&human::error(error, self.side_style));
    }

    /// Shows `errors`, and returns the exit that they come to.
    pub fn conclude(&self, errors: &[Error]) -> Exit {
        errors.iter().for_each(|error| self.error(error));
        errors.iter().fold(Exit::Success, |exit, error| exit.or_worse(error.exit))
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.without_bar(|| {
            let mut out = io::BufWriter::new(io::stdout().lock());
            if let Err(cause) = write(&mut out).and_then(|()| out.flush()) {
                self.failure.get_or_init(|| cause);
            }
        });
    }

    /// Set once standard output has refused something, so that the report is not whole.
    pub fn failure(&self) -> Option<Error> {
        self.failure
            .get()
            .map(|cause| Error::unavailable(format!("cannot write to standard output: {cause}")))
    }

    /// Shows what we are busy with, as a bar if it has a known number of `steps`.
    pub fn begin(&self, activity: &str, steps: Option<usize>) {
        self.end();
        if !self.may_animate {
            return;
        }
        let (bar, template) = match steps {
            Some(steps) => {
                (ProgressBar::new(steps as u64), "{spinner} {msg} {wide_bar} {pos}/{len} {elapsed}")
            }
            None => (ProgressBar::new_spinner(), "{spinner} {wide_msg} {elapsed}"),
        };
        let look =
            ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸ ");
        let bar = bar.with_style(look).with_message(printable(activity).into_owned());
        bar.enable_steady_tick(Duration::from_millis(120));
        *lock(&self.bar) = Some(bar);
    }

    pub fn step(&self) {
        lock(&self.bar).as_ref().inspect(|bar| bar.inc(1));
    }

    pub fn end(&self) {
        lock(&self.bar).take().inspect(|bar| bar.finish_and_clear());
    }

    fn without_bar(&self, write: impl FnOnce()) {
        match &*lock(&self.bar) {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}
