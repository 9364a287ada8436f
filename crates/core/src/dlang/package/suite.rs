//! One executable to build and run: how to ask dub for it, and which of the user's files that would replace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::description::{Describer, Description, Package, main_file_candidates};
use super::outline::Outline;
use super::{Member, Request};
use crate::base::artifact_backup::Target;
use crate::base::error::{Error, OnPath, Result};
use crate::base::platform::elf;
use crate::dlang::recipe::template;
use crate::dlang::source::Source;

#[rustfmt::skip]
const BUILT_IN_TYPES: &[&str] = &[
    "plain", "debug", "release", "release-debug", "release-nobounds", "unittest", "profile", "profile-gc",
    "cov", "cov-ctfe", "unittest-cov", "unittest-cov-ctfe",
];

#[derive(Clone, Debug)]
pub(crate) struct Suite {
    pub package: String,
    /// What follows `dub` on its command line.
    pub dub_args: Vec<String>,
    pub main: Main,
    /// Set for a second build of a package, made only for the tests in this file.
    pub only_file: Option<PathBuf>,
    /// The main file that `dub test` would compile, where `only_file` is to take its place.
    pub replaced_main: Option<PathBuf>,
    /// Another way to build the same tests, should this one fail.
    pub fallback: Option<Box<Suite>>,
    pub better_c: bool,
    pub coverage: bool,
    /// What the recipe's `san-*` build type adds to the `unittest` one.
    pub extra_flags: Vec<String>,
    /// Everything that the build replaces, and the part of it that the running tests need.
    pub targets: BTreeSet<Target>,
    pub needed_to_run: BTreeSet<Target>,
    /// The recipes and settings that dub reads, or would if they were there.
    pub recipe_files: Vec<PathBuf>,
    /// Whether any recipe has commands, which may read any file.
    pub has_commands: bool,
    pub temp_build: Option<TempBuild>,
}

/// A single-file program that dub builds in a folder of ours, and copies to no target path.
#[derive(Clone, Debug)]
pub(crate) struct TempBuild {
    /// Its real path.
    pub program: PathBuf,
    pub folder: PathBuf,
}

/// Whose `main` the executable has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Main {
    /// dub's, or a program's that must not run in place of tests.
    Unused,
    /// That of a program whose main file has tests. It must not run, and may be compiled out under `-unittest`.
    Maybe(PathBuf),
    /// That of a `unittest` configuration, which may be the test suite.
    Tests,
    /// That of the program which `--run` or `--programs` runs.
    Program,
}

impl Suite {
    /// The suites of `member`: what `dub test` builds, and the program too if its main file has tests that
    /// `dub test` would leave out.
    pub(crate) fn plan(
        mut describer: Describer,
        member: &Member,
        request: &Request,
        own_type: &str,
    ) -> Result<Vec<Self>> {
        let (outline, request) =
            (&member.outline, &Request { config: member.config(request), ..request.clone() });
        let build_type =
            request.build_type.as_deref().unwrap_or(if request.program { "debug" } else { "unittest" });
        if !BUILT_IN_TYPES.contains(&build_type)
            && !outline.build_types.contains_key(build_type)
            && request.single.is_none()
        {
            return Err(Error::usage(format!("{} has no build type called {build_type}", member.name))
                .with_help("leave -b out, or name one of the recipe's build types"));
        }
        // dub skips the commands of packages named here, which would otherwise run once more than under `dub test`.
        describer.command = describer
            .command
            .args(&member.selector)
            .args(&request.dub_args)
            .env("DUB_PACKAGES_USED", &member.name);
        let planner = Planner { describer, member, request, build_type, own_type };

        if request.program {
            let description = planner.describe(request.config.as_deref())?;
            if root_of(&description)?.target_type != "executable" {
                return Err(Error::usage(format!(
                    "{} is not a program, so there is nothing to run",
                    member.name
                ))
                .with_help("choose an executable configuration with -c, or a sub-package with -p"));
            }
            return Ok(vec![planner.suite(&description, "run", request.config.as_deref(), Main::Program)?]);
        }

        let description = planner.tested_configuration()?;
        if root_of(&description)?.target_type == "none" {
            return Ok(vec![]);
        }
        let is_program = root_of(&description)?.target_type == "executable";
        let has_test_main = is_program && description.configuration == "unittest";
        let is_program = is_program && !has_test_main;
        let main = if has_test_main { Main::Tests } else { Main::Unused };
        let dub_test = planner.suite(&description, "test", request.config.as_deref(), main)?;
        if is_program && let Some(file) = main_file_with_tests(&description)? {
            let tested =
                Some(&*description.configuration).filter(|name| outline.configuration(name).is_some());
            let program = planner.suite(&description, "run", tested, Main::Maybe(file.clone()))?;
            if needs_generated_main(&description) {
                let main_files = dub_test.with_main_file(file, &description)?;
                return Ok(dub_test.and(Some(main_files)));
            }
            // One build serves for all, unless linking the main file could change how the other tests go.
            let is_left_out = request.single.is_none()
                && description.settings(root_of(&description)?).main_source_file != Path::new("");
            if is_left_out && Source::read(&file).is_ok_and(|source| source.acts_without_import()) {
                return Ok(dub_test.and(Some(Self { only_file: Some(file), ..program })));
            }
            return Ok(vec![program]);
        }
        if request.config.is_some() || is_program {
            return Ok(vec![dub_test]);
        }
        let main_files = planner.main_file_suite(&dub_test, &description)?;
        Ok(dub_test.and(main_files))
    }

    /// The suite of the single-file program `file`, as `dub run --temp-build --single` builds it in `folder`.
    pub(crate) fn of_program(
        describer: Describer,
        file: &Path,
        dub_args: &[String],
        folder: PathBuf,
    ) -> Result<Self> {
        let program = describer.root.join(file).canonicalize().on("open", file).map_err(Error::into_usage)?;
        let member = Member::single_file(describer.root, file);
        let request = Request {
            single: Some(file.into()),
            dub_args: dub_args.into(),
            program: true,
            ..Request::default()
        };
        let suite = Self::plan(describer, &member, &request, "")?.remove(0);
        Ok(Self {
            package: member.name,
            targets: BTreeSet::new(),
            needed_to_run: BTreeSet::new(),
            temp_build: Some(TempBuild { program, folder }),
            ..suite
        })
    }

    /// This suite, which is `dub test`'s, with a program's main `file` in place of its own and for that file's tests.
    fn with_main_file(&self, file: PathBuf, tested: &Description) -> Result<Self> {
        let root = root_of(tested)?;
        let replaced = match self.main {
            Main::Tests => root.path.join(&tested.settings(root).main_source_file),
            _ => PathBuf::new(),
        };
        Ok(Self {
            main: Main::Maybe(file.clone()),
            only_file: Some(file),
            replaced_main: Some(replaced),
            ..self.clone()
        })
    }

    /// Each suite replaces the coverage files of the one before, and those of `dub test` must be left.
    fn and(self, main_files: Option<Self>) -> Vec<Self> {
        let suites = if self.coverage { [main_files, Some(self)] } else { [Some(self), main_files] };
        suites.into_iter().flatten().collect()
    }
}

struct Planner<'a> {
    describer: Describer<'a>,
    member: &'a Member,
    request: &'a Request,
    build_type: &'a str,
    /// The build type, such as `san-address`, from which the recipe may add flags.
    own_type: &'a str,
}

impl Planner<'_> {
    fn describe(&self, config: Option<&str>) -> Result<Description> {
        let mut description = self.describer.describe(&choices(config, self.build_type))?;
        // For a `unittest` configuration that is no program, newer dubs describe the one that `dub test` makes of it.
        if config == Some("unittest") && description.configuration.ends_with("-test-unittest") {
            description.configuration = "unittest".into();
            let root =
                description.packages.iter_mut().filter(|package| package.name == description.root_package);
            root.for_each(|package| package.target_type = "library".into());
        }
        Ok(description)
    }

    /// The configuration that `dub test` starts from: `unittest`, else the first library, else the first program.
    /// Only dub can tell which of them the dependencies allow on this platform.
    fn tested_configuration(&self) -> Result<Description> {
        let outline = &self.member.outline;
        let named = self.request.config.as_deref().or(outline.configuration("unittest").map(|_| "unittest"));
        let default = self.describe(named)?;
        if named.is_some() || root_of(&default)?.target_type != "executable" {
            return Ok(default);
        }
        let mut libraries = outline.libraries(self.describer.compiler.family);
        Ok(libraries.find_map(|library| self.viable(library)).unwrap_or(default))
    }

    /// `None` for a configuration that dub cannot build here.
    fn viable(&self, config: &Outline) -> Option<Description> {
        self.describe(Some(&config.name)).ok().filter(|description| description.configuration == config.name)
    }

    /// For the tests in the program's main file, unless it has none or the `tested` configuration holds them.
    fn main_file_suite(&self, dub_test: &Suite, tested: &Description) -> Result<Option<Suite>> {
        let Member { folder, outline, name, .. } = self.member;
        let main_file_of = |program: &Outline| {
            let named = program.main_source_file.iter().chain(&outline.main_source_file);
            let named = named.map(|file| in_package(folder, file));
            named.chain(main_file_candidates(folder, name)).find(|file| file.is_file())
        };
        let programs: Vec<_> = outline.programs(self.describer.compiler.family).collect();
        // Most main files have no tests, which spares us asking dub.
        let Some(guessed) = programs.iter().copied().filter_map(main_file_of).find(|file| has_tests(file))
        else {
            return Ok(None);
        };
        let program = programs.into_iter().find_map(|program| self.viable(program));
        let file = match &program {
            Some(program) => main_file_with_tests(program)?,
            None => Some(guessed),
        };
        let root = root_of(tested)?;
        let is_tested =
            |file: &PathBuf| tested.settings(root).source_files.iter().any(|it| root.path.join(it) == *file);
        let Some(file) = file.filter(|file| !is_tested(file)) else { return Ok(None) };

        // The program's configuration has what its main file needs, but may lack what the other modules' tests do.
        let as_tests = dub_test.with_main_file(file.clone(), tested)?;
        let Some(program) = program.filter(|program| !needs_generated_main(program)) else {
            return Ok(Some(as_tests));
        };
        let suite = self.suite(&program, "run", Some(&program.configuration), Main::Maybe(file.clone()))?;
        Ok(Some(Suite { only_file: Some(file), fallback: Some(as_tests.into()), ..suite }))
    }

    fn suite(
        &self,
        description: &Description,
        verb: &str,
        config: Option<&str>,
        main: Main,
    ) -> Result<Suite> {
        let root = root_of(description)?;
        let settings = description.settings(root);
        let mut given = [&root.options[..], &settings.dflags, &self.request.dub_args].concat();
        if self.build_type != "unittest" || self.member.outline.build_types.contains_key("unittest") {
            let choices = choices(Some(&description.configuration), self.build_type);
            // dub has no flags to tell for a source library.
            given.extend(
                self.describer
                    .flags(description, &choices)
                    .unwrap_or_else(|_| vec![self.build_type.replace("unittest-", "")]),
            );
        }
        let has = |names: &[&str]| {
            given.iter().any(|word| names.iter().any(|name| word.trim_start_matches('-').starts_with(name)))
        };
        let mut dub_args = vec![verb.to_owned()];
        dub_args.extend(self.member.selector.iter().cloned());
        dub_args.extend(choices(config, self.build_type).into_iter().map(str::to_owned));
        dub_args.extend(self.request.dub_args.iter().cloned());
        let (targets, needed_to_run) = targets(description, root);
        Ok(Suite {
            package: root.name.clone(),
            dub_args,
            main,
            only_file: None,
            replaced_main: None,
            fallback: None,
            better_c: has(&["betterC", "fno-druntime"]),
            coverage: has(&["cov", "fprofile-arcs"]),
            extra_flags: self.extra_flags(description)?,
            targets,
            needed_to_run,
            recipe_files: self.describer.recipe_files(description),
            has_commands: description.packages.iter().any(|package| package.active && package.has_commands()),
            temp_build: None,
        })
    }

    fn extra_flags(&self, description: &Description) -> Result<Vec<String>> {
        if !self.member.outline.build_types.contains_key(self.own_type) {
            return Ok(vec![]);
        }
        let flags = |build_type| {
            self.describer.flags(description, &choices(Some(&description.configuration), build_type))
        };
        let mut extra = flags(self.own_type)?;
        for common in flags("unittest")? {
            extra.iter().position(|flag| *flag == common).map(|at| extra.remove(at));
        }
        // What `init` wrote makes up for the lack of our runtime, and would only hide findings from it.
        extra.retain(|flag| !template::has_flag(self.own_type, flag));
        Ok(extra)
    }
}

fn choices<'a>(config: Option<&'a str>, build_type: &'a str) -> Vec<&'a str> {
    ["--build", build_type]
        .into_iter()
        .chain(config.into_iter().flat_map(|config| ["--config", config]))
        .collect()
}

fn root_of(description: &Description) -> Result<&Package> {
    let root = description.packages.iter().find(|package| package.name == description.root_package);
    root.ok_or_else(|| Error::internal("`dub describe` left out the root package"))
}

/// dub expands no variables in an outline, or when it describes a source library.
fn in_package(folder: &Path, path: &Path) -> PathBuf {
    folder.join(path.strip_prefix("$PACKAGE_DIR").unwrap_or(path))
}

fn main_file_with_tests(description: &Description) -> Result<Option<PathBuf>> {
    let root = root_of(description)?;
    let named = root.path.join(&description.settings(root).main_source_file);
    let mut files = [named].into_iter().chain(main_file_candidates(&root.path, &root.name));
    Ok(files.find(|file| file.is_file()).filter(|file| has_tests(file)))
}

/// silly does not compile without the module that `dub test` generates.
fn needs_generated_main(description: &Description) -> bool {
    description.packages.iter().any(|package| package.active && package.name == "silly")
}

fn has_tests(file: &Path) -> bool {
    Source::read(file).is_ok_and(|source| source.has_unittests())
}

/// Every file that dub may copy a build to, and those among them that are not just inputs to the link.
fn targets(description: &Description, root: &Package) -> (BTreeSet<Target>, BTreeSet<Target>) {
    let at = |package: &Package, file: &str| {
        let folder = package.path.canonicalize().unwrap_or_else(|_| package.path.clone());
        let path = in_package(&folder, &description.settings(package).target_path).join(file);
        Target { package: folder, path, is_program: false }
    };
    let test_binary = |config: &str| format!("{}-test-{config}", root.name.replace(['.', ':'], "-"));
    let names = [
        test_binary(&description.configuration),
        test_binary("library"),
        description.settings(root).target_name.clone(),
    ];
    let mut running: BTreeSet<_> =
        names.iter().map(|name| Target { is_program: true, ..at(root, name) }).collect();
    let mut linked = BTreeSet::new();
    let dependencies =
        description.packages.iter().filter(|package| package.active && package.name != root.name);
    for package in dependencies
        .filter(|package| !["sourceLibrary", "none", "executable"].contains(&package.target_type.as_str()))
    {
        let file = package
            .target_file_name
            .replace(&package.settings.target_name, &description.settings(package).target_name);
        if package.target_type == "dynamicLibrary" {
            running.extend([at(package, &file), at(root, &file)]);
            // Older dubs build such a dependency as a static library.
            linked.insert(at(package, &file.replace(elf::SHARED_LIBRARY, ".a")));
        } else {
            linked.insert(at(package, &file));
        }
    }
    (&linked | &running, running)
}
