//! What `dub describe` says of one configuration, remembered until a recipe changes.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::cache::{Key, Stamp};
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::base::process::Command;
use crate::dlang::recipe::RECIPE_NAMES;
use crate::dlang::toolchain::{Compiler, Dub};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description {
    pub root_package: String,
    pub configuration: String,
    pub packages: Vec<Package>,
    /// Empty when dub cannot plan the build, for which it gives no error here.
    #[serde(default)]
    pub targets: Vec<Planned>,
}

/// A package as its recipe states it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Package {
    pub name: String,
    pub path: PathBuf,
    pub active: bool,
    pub target_type: String,
    pub target_file_name: String,
    pub pre_generate_commands: Vec<String>,
    pub pre_build_commands: Vec<String>,
    post_generate_commands: Vec<String>,
    post_build_commands: Vec<String>,
    pre_run_commands: Vec<String>,
    post_run_commands: Vec<String>,
    /// Without those of the build type, which dub 1.27 tells only as flags.
    pub options: Vec<String>,
    #[serde(flatten)]
    pub settings: BuildSettings,
}

/// A package as dub will build it: with variables expanded, and the build type applied.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Planned {
    pub root_package: String,
    pub build_settings: BuildSettings,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BuildSettings {
    pub target_path: PathBuf,
    pub target_name: String,
    pub main_source_file: PathBuf,
    pub source_files: Vec<PathBuf>,
    pub dflags: Vec<String>,
}

impl Package {
    pub(crate) fn has_commands(&self) -> bool {
        let before = [&self.pre_generate_commands, &self.pre_build_commands, &self.pre_run_commands];
        let after = [&self.post_generate_commands, &self.post_build_commands, &self.post_run_commands];
        before.iter().chain(&after).any(|commands| !commands.is_empty())
    }
}

impl Description {
    /// The settings of `package`, as exact as dub has them.
    pub(crate) fn settings<'a>(&'a self, package: &'a Package) -> &'a BuildSettings {
        let planned = self.targets.iter().find(|target| target.root_package == package.name);
        planned.map_or(&package.settings, |target| &target.build_settings)
    }
}

/// Asks dub about one package.
pub(crate) struct Describer<'a> {
    pub host: &'a Host,
    pub dub: &'a Dub,
    pub compiler: &'a Compiler,
    pub root: &'a Path,
    /// `dub describe` with everything but the configuration and build type.
    pub command: Command,
}

impl Describer<'_> {
    pub(crate) fn describe(&self, choices: &[&str]) -> Result<Description> {
        self.host.cache.remember_while(self.key(choices), || {
            let text = self.ask(choices)?;
            // What a dependency's commands print comes first.
            let json = &text[text.find("{\n\t\"").unwrap_or(0)..];
            let description: Description = serde_json::from_str(json).map_err(|cause| {
                Error::internal(format!("cannot read what `dub describe` printed: {cause}"))
            })?;
            let stamps = self.stamps(&description);
            Ok((description, stamps))
        })
    }

    /// The compiler flags that `choices` come to.
    pub(crate) fn flags(&self, description: &Description, choices: &[&str]) -> Result<Vec<String>> {
        const FLAGS: &str =
            "--data=dflags,options,versions,debug-versions,import-paths,string-import-paths,lflags,libs";
        let choices = [choices, &[FLAGS]].concat();
        self.host.cache.remember_while(self.key(&choices), || {
            let flags = self.ask(&choices)?.lines().last().map_or(Some(vec![]), shlex::split);
            let flags =
                flags.ok_or_else(|| Error::internal("cannot read the flags that `dub describe` printed"))?;
            Ok((flags, self.stamps(description)))
        })
    }

    fn key(&self, choices: &[&str]) -> Key {
        Key::of((
            "describe",
            Stamp::of(&self.dub.path),
            self.compiler.identity,
            self.root,
            &self.command.args,
            choices,
        ))
    }

    fn ask(&self, choices: &[&str]) -> Result<String> {
        let mut command = self.command.clone().args(choices);
        let mut output = self.host.supervisor.capture(&command)?;
        // Some of the user's --dub-arg, such as --force, are for the build alone. It will judge them.
        if let Some((_, rest)) = output.stderr.split_once("Unknown command line flags: ") {
            let unknown: Vec<_> = rest.lines().take(1).flat_map(str::split_whitespace).collect();
            tracing::info!("asking again without {}, which `dub describe` does not take", unknown.join(" "));
            command.args.retain(|arg| !unknown.iter().any(|flag| arg == flag));
            output = self.host.supervisor.capture(&command)?;
        }
        if output.status.success() {
            return Ok(output.stdout);
        }
        let exit = if output.stderr.contains("Command failed") { Exit::BuildFailed } else { Exit::Usage };
        Err(Error::new(exit, format!("dub cannot work out how to build {}", self.root.display()))
            .with_detail(output.text())
            .with_command(command)
            .with_help("see that `dub test` works there"))
    }

    /// Every file that dub's answer rests on.
    pub(crate) fn recipe_files(&self, description: &Description) -> Vec<PathBuf> {
        let folders = description.packages.iter().map(|package| package.path.as_path()).chain([self.root]);
        let recipes = folders.flat_map(|folder| RECIPE_NAMES.map(|name| folder.join(name)));
        let single_files =
            self.command.args.iter().map(|arg| self.root.join(arg)).filter(|path| path.is_file());
        // A package with no selections of its own inherits those of a folder above it.
        let selections = self.root.ancestors().map(|folder| folder.join("dub.selections.json"));
        let settings = self.dub.settings_files(self.root).into_iter().chain(self.dub.registers(self.root));
        recipes.chain(single_files).chain(selections).chain(settings).collect()
    }

    /// The present state of those files, and of the environment variables that dub's answer rests on.
    fn stamps(&self, description: &Description) -> Vec<Stamp> {
        let mut stamps = Vec::from(["DUBPATH", "DUB_HOME", "DPATH", "HOME"].map(Stamp::of_variable));
        for file in self.recipe_files(description) {
            let text = fs::read(&file).unwrap_or_default();
            stamps.extend(variables_in(&String::from_utf8_lossy(&text)).map(Stamp::of_variable));
            stamps.push(Stamp::of(file));
        }
        // dub makes up an executable configuration when it sees a main file, so it matters whether one is there.
        let root = description.packages.iter().filter(|package| package.name == description.root_package);
        stamps.extend(
            root.flat_map(|package| main_file_candidates(&package.path, &package.name))
                .map(Stamp::of_presence),
        );
        stamps
    }
}

/// The names in `$NAME` and `${NAME}`.
fn variables_in(recipe: &str) -> impl Iterator<Item = &str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let names =
        recipe.split('$').skip(1).flat_map(move |rest| rest.trim_start_matches('{').split(ends_name).next());
    names.filter(|name| !name.is_empty())
}

/// Where dub looks for a main file that the recipe does not name.
pub(super) fn main_file_candidates(folder: &Path, package: &str) -> Vec<PathBuf> {
    let name = package.rsplit(':').next().unwrap_or(package);
    let files = ["app.d".to_owned(), "main.d".to_owned(), format!("{name}/main.d"), format!("{name}/app.d")];
    ["source", "src"]
        .iter()
        .flat_map(|sources| files.iter().map(move |file| folder.join(sources).join(file)))
        .collect()
}
