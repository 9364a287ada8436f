//! `dub-sanitize init`: adds the `san-*` build types to a package's recipes, or a hook to its repository.

mod hook;
mod validate;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::document::{Document, shown};
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::base::text::printable_lines;
use crate::dlang::package::{Project, Request};
use crate::dlang::recipe::{self, RecipeChange, RecipeFormat};
use crate::dlang::toolchain::Dub;
use crate::report::terminal::Terminal;

const COST: &str = "\
`dub test -b san-address` now works without dub-sanitize, as do san-leak and san-thread.
Such a run lacks our runtime: it misses errors inside GC memory, can report leaks and races that are
not there, stops at the first finding, and can hang when threads allocate. `dub-sanitize` has none of
these limits, and applies whatever you add to the types.";

/// What `dub-sanitize init` is asked to do. Its `--help` says what each field means.
#[derive(Clone, Debug, Default)]
pub struct InitOptions {
    pub check: bool,
    pub remove: bool,
    pub workspace: bool,
    pub hook: bool,
    pub root: Option<PathBuf>,
    pub dub: Option<PathBuf>,
}

/// What `init` has to say. One file's error does not keep it from the others.
#[derive(Debug, Default)]
struct Summary {
    lines: Vec<String>,
    errors: Vec<Error>,
}

pub fn init(options: &InitOptions, terminal: &Terminal) -> Exit {
    match Host::open().and_then(|host| run(&host, options)) {
        Ok(report) => {
            report.lines.iter().for_each(|line| terminal.say(&format!("{line}\n")));
            terminal.conclude(&report.errors)
        }
        Err(error) => terminal.conclude(&[error]),
    }
}

fn run(host: &Host, args: &InitOptions) -> Result<Summary> {
    let root = Project::find_root(&Request { root: args.root.clone(), ..Request::default() })?;
    if args.hook {
        return Ok(Summary { lines: vec![hook::apply(host, &root, args)?], errors: vec![] });
    }
    let mut init = InitRun { host, args, report: Summary::default(), seen: BTreeSet::new(), wrote: false };
    for folder in init.package(&root, args.workspace) {
        init.package(&root.join(folder), false);
    }
    let InitRun { mut report, wrote, .. } = init;
    if wrote && !args.remove {
        report.lines.push(format!("\n{COST}"));
    }
    Ok(report)
}

struct InitRun<'a> {
    host: &'a Host,
    args: &'a InitOptions,
    report: Summary,
    seen: BTreeSet<PathBuf>,
    wrote: bool,
}

impl InitRun<'_> {
    /// Deals with the recipe in `folder`. With `workspace`, returns the sub-packages that have their own.
    fn package(&mut self, folder: &Path, workspace: bool) -> Vec<String> {
        let Some(path) = recipe::find(folder) else {
            self.report.lines.push(format!("{}: passed over, as it has no recipe", shown(folder)));
            return vec![];
        };
        if !self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            return vec![];
        }
        self.edit(&path, workspace).unwrap_or_else(|error| {
            self.report.errors.push(self.with_text_to_paste(error, RecipeFormat::of(&path)));
            vec![]
        })
    }

    fn edit(&mut self, path: &Path, workspace: bool) -> Result<Vec<String>> {
        let (recipe, name) = (Document::read(path)?, shown(path));
        let action = if self.args.remove { RecipeChange::Remove } else { RecipeChange::Add };
        let edited = RecipeFormat::of(path)
            .edit(&recipe.text, action, workspace)
            .map_err(|flaw| recipe.error_at(flaw.offset, &flaw.cause))?;
        let differs = edited.text != recipe.text;
        if differs {
            recipe.check_fits(&edited.text)?;
            let dub = Dub::find(self.args.dub.as_deref())?;
            validate::confirm(self.host, &dub, &recipe, &edited.text, action)?;
        }
        if differs && self.args.check {
            self.report.lines.push(difference(&name, &recipe.text, &edited.text));
            let again = if self.args.workspace { "init --workspace" } else { "init" };
            let error = Error::new(Exit::TestFailed, format!("{name} lacks the current san-* build types"));
            self.report.errors.push(error.with_help(format!("run `dub-sanitize {again}`")));
        } else {
            if differs {
                recipe.replace(&edited.text)?;
                self.wrote = true;
            }
            let done = match (action, differs) {
                (RecipeChange::Add, true) => "added the san-* build types",
                (RecipeChange::Add, false) => "up to date",
                (RecipeChange::Remove, true) => "removed the san-* build types",
                (RecipeChange::Remove, false) => "nothing to remove",
            };
            self.report.lines.push(format!("{name}: {done}"));
        }
        for kept in BTreeSet::from_iter(edited.kept) {
            self.report.lines.push(format!("{name}: left {kept} alone, as it has changes of yours"));
        }
        if edited.has_sub_packages && !self.args.workspace {
            self.report
                .lines
                .push(format!("{name}: sub-packages have their own types; --workspace includes them"));
        }
        Ok(if workspace { edited.sub_packages } else { vec![] })
    }

    fn with_text_to_paste(&self, error: Error, format: RecipeFormat) -> Error {
        if self.args.remove || error.exit != Exit::Usage {
            return error;
        }
        let cause = error.detail.iter().map(|detail| format!("{detail}\n\n")).collect::<String>();
        error
            .with_detail(cause + &format.text_to_paste())
            .with_help("the recipe is unchanged: put that right and try again, or paste in the types above")
    }
}

fn difference(name: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    printable_lines(diff.unified_diff().header(name, name).to_string().trim_end())
}
