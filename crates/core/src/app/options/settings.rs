//! What the options come to for one checker, once the configuration and the defaults have had their say.

use std::path::{Path, PathBuf};

use super::Options;
use crate::base::error::Result;
use crate::checker::Checking;
use crate::dlang::package::{Request, find_programs};
use crate::model::checker::Checker;
use crate::stages::run::Scheduling;
use crate::stages::select::{Filter, Selection};
use crate::stages::suppress;

/// Each stage gets its own part, and never sees `Options`.
pub(crate) struct Settings {
    pub checker: Checker,
    pub request: Request,
    /// The single-file programs that run as tests, counted from the root.
    pub programs: Vec<PathBuf>,
    pub selection: Selection,
    pub scheduling: Scheduling,
    pub checking: Checking,
    pub allows_skip: bool,
}

impl Settings {
    /// `configured` is what `dub-sanitize.toml` says for `checker`, and `given` what the command line does.
    pub(crate) fn resolve(
        checker: Checker,
        mut configured: Options,
        given: &Options,
        root: &Path,
    ) -> Result<Self> {
        let filters = |texts: &[String]| texts.iter().map(|text| Filter::from(text.as_str())).collect();
        let configured_skips = filters(&configured.skip);
        // The file speaks of the root package's tests, and the command line may ask for something else.
        if given.run || given.single.is_some() || given.binary.is_some() || !given.packages.is_empty() {
            configured.programs.clear();
        }
        let default_config =
            configured.config.clone().filter(|_| given.config.is_none() && given.single.is_none());
        let (set, usual) = (configured.under(given), Checking::default());
        // The binary runs in another folder.
        let native_suppressions =
            set.suppressions.iter().filter(|file| !suppress::is_ours(file)).flat_map(std::path::absolute);
        Ok(Self {
            checker,
            request: Request { default_config, ..given.request() },
            programs: find_programs(root, &set.programs)?,
            selection: Selection {
                filters: filters(&given.operands.filters),
                skips: filters(&given.skip),
                configured_skips,
                marked: given.marked,
                rerun_failed: given.rerun_failed,
                partition: given.partition,
            },
            scheduling: Scheduling {
                jobs: set.jobs.map(usize::from),
                isolate: set.isolate.unwrap_or_default(),
                timeout: set.timeout,
                extra_rounds: given.repeat.map_or(0, |rounds| rounds.get() - 1),
                shuffle: given.shuffle.map(|seed| seed.0),
                bisect: given.bisect,
                stream_output: given.no_capture,
            },
            checking: Checking {
                leaks: set.leaks.unwrap_or(usual.leaks),
                leftovers: set.leftovers.unwrap_or(usual.leftovers),
                recover: set.recover.unwrap_or(usual.recover),
                collector: set.gc.unwrap_or(usual.collector),
                stress: set.stress.unwrap_or(usual.stress),
                seed: set.seed.map_or(usual.seed, |seed| seed.0),
                native_suppressions: native_suppressions.collect(),
                track_origins: set.track_origins.unwrap_or(usual.track_origins),
                valgrind_args: set.valgrind_args,
            },
            allows_skip: set.allow_skip.unwrap_or_default(),
        })
    }
}
