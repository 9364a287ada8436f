//! The dub program, and the few settings of its that we need before we call it.

use std::env;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::host::Host;
use crate::base::process::Command;

#[derive(Clone, Debug)]
pub(crate) struct Dub {
    pub path: PathBuf,
    /// Whether the user said which dub to use.
    pub(super) named: bool,
}

impl Dub {
    pub(crate) fn find(named: Option<&Path>) -> Result<Self> {
        let name = named.unwrap_or(Path::new("dub"));
        let path = which::which(name).map_err(|_| {
            Error::unavailable(format!("cannot find {}", name.display()))
                .with_help("install dub (on Debian: apt install dub), or give its path with --dub")
        })?;
        Ok(Self { path, named: named.is_some() })
    }

    /// dub, to be run in `folder`.
    pub(crate) fn command(&self, folder: &Path) -> Command {
        // With DFLAGS set, dub builds no tests, or ignores the flags; our compiler wrapper compiler adds them instead.
        // DUB_PACKAGES_USED marks what a recipe's commands run, and we may be one of those ourselves.
        // With the variables of a git hook, a test that runs git anywhere would write to the user's index.
        let unset = [
            "DFLAGS",
            "DUB_PACKAGES_USED",
            "GIT_DIR",
            "GIT_INDEX_FILE",
            "GIT_WORK_TREE",
            "GIT_COMMON_DIR",
            "GIT_OBJECT_DIRECTORY",
        ];
        unset.into_iter().fold(Command::new(&self.path).in_folder(folder), Command::without_env)
    }

    /// The recipe in `folder` as dub reads it, or what dub says against it. Unlike `dub describe`, this
    /// runs none of the recipe's commands.
    pub(crate) fn recipe_as_json(
        &self,
        host: &Host,
        folder: &Path,
    ) -> Result<std::result::Result<String, String>> {
        let output =
            host.supervisor.capture(&self.command(folder).args(["convert", "-q", "-s", "-f", "json"]))?;
        Ok(if output.status.success() { Ok(output.stdout) } else { Err(output.text()) })
    }

    /// The folder that the environment names as dub's home, which no setting overrides.
    fn home_from_environment() -> Option<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        variable("DUB_HOME").or_else(|| Some(variable("DPATH")?.join("dub")))
    }

    /// dub's home, once the settings `files` that it has read so far have had their say.
    fn home(files: &[PathBuf]) -> Option<PathBuf> {
        let configured =
            || last_setting(files, "dubHome").map(|folder| with_variables_expanded(&folder).into());
        Self::home_from_environment().or_else(configured).or_else(|| Some(env::home_dir()?.join(".dub")))
    }

    /// The lists that `dub add-local` and `dub add-path` write.
    pub(crate) fn registers(&self, root: &Path) -> Vec<PathBuf> {
        let folders = ["/var/lib/dub".into(), root.join(".dub")].into_iter();
        let folders = folders.chain(Self::home(&self.settings_files(root)));
        folders.map(|folder| folder.join("packages/local-packages.json")).collect()
    }

    /// Every file that may hold settings for the package at `root`, weakest first.
    pub(crate) fn settings_files(&self, root: &Path) -> Vec<PathBuf> {
        let shared = ["/var/lib/dub".into(), self.folder().join("../etc/dub"), "/etc/dub".into()];
        let mut files = Vec::from(shared.map(|folder: PathBuf| folder.join("settings.json")));
        files.extend(Self::home(&files).map(|folder| folder.join("settings.json")));
        files.push(root.join("dub.settings.json"));
        files
    }

    pub(super) fn default_compiler(&self, root: &Path) -> Option<PathBuf> {
        let name = last_setting(&self.settings_files(root), "defaultCompiler")?;
        Some(match (name.strip_prefix("$DUB_BINARY_PATH/"), name.strip_prefix("~/")) {
            (Some(rest), _) => self.folder().join(rest),
            (_, Some(rest)) => env::home_dir()?.join(rest),
            _ => name.into(),
        })
    }

    fn folder(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).with_file_name("")
    }
}

/// The value of a setting in the last of `files` that gives it one.
fn last_setting(files: &[PathBuf], name: &str) -> Option<String> {
    let setting = |file: &PathBuf| {
        let text = std::fs::read_to_string(file).ok()?;
        let settings = jsonc_parser::parse_to_value(text.trim_start_matches('\u{feff}'), &Default::default());
        let jsonc_parser::JsonValue::Object(settings) = settings.ok()?? else { return None };
        settings.get_string(name).map(|value| value.to_string()).filter(|value| !value.is_empty())
    };
    files.iter().rev().find_map(setting)
}

/// dub expands `$NAME` and `${NAME}` in the `dubHome` setting.
fn with_variables_expanded(text: &str) -> String {
    shellexpand::env_with_context_no_errors(text, |name| env::var(name).ok()).into_owned()
}
