//! Carries out one call of the compiler, unless its output was made from the same inputs.
//!
//! dub judges a build by the modification times of the files that it lists. We run it with `--force`, so that
//! every call reaches us, and decide by the content of what the compiler and the linker say that they read.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use super::arguments::Arguments;
use super::c_twins::Substitution;
use super::codegen_units::CodegenUnits;
use super::compiler_wrapper::Plan;
use super::depfile;
use super::manifest::{Manifest, importable_files, is_module};
use crate::base::cache::{Key, Stamp};
use crate::base::error::{OnPath, Result};
use crate::base::files::write_file;
use crate::base::fingerprint::Fingerprint;
use crate::base::platform::elf::write_object_list;
use crate::base::platform::thread_locals::pad_thread_locals;
use crate::base::process::shell_words;
use crate::dlang::toolchain::Family;

/// The environment variables that change what a compiler, preprocessor or linker does.
const VARIABLES: [&str; 7] =
    ["CC", "CPP", "CPPCMD", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH"];

/// Compilers look for these in the working folder first.
const LOCAL_CONFIGURATIONS: [&str; 2] = ["ldc2.conf", "dmd.conf"];

const LINKER_LIST_FLAG: &str = "--dependency-file";

pub(super) struct Step<'a> {
    plan: &'a Plan,
    /// The command line as dub gave it, and as we run it.
    given: Arguments,
    arguments: Arguments,
    output: PathBuf,
    /// Holds this step's temporary files.
    scratch: PathBuf,
    twins: Substitution,
    unchecked: RefCell<Vec<String>>,
}

/// How a compile is to generate its code.
#[derive(Clone, Copy, PartialEq)]
enum Codegen {
    Split,
    Whole,
}

impl<'a> Step<'a> {
    pub(super) fn new(plan: &'a Plan, given: Arguments) -> Result<Self> {
        let arguments = plan.edit(given.clone())?;
        let output = absolute(arguments.output(plan.compiler.dialect).unwrap_or("a.out"));
        let scratch = scratch_for(plan, &output);
        write_file(&scratch.join("given"), given.encode(plan.compiler.dialect))?;
        let mut step = Self {
            plan,
            given,
            arguments,
            output,
            scratch,
            twins: Substitution::default(),
            unchecked: RefCell::default(),
        };
        if step.arguments.links() && !plan.twins().flags.is_empty() {
            let is_ours = |file: &Path| step.is_own_intermediate(file);
            step.twins = Substitution::plan(&plan.cache, plan.twins(), &step.given, is_ours);
        }
        Ok(step)
    }

    /// Returns whether the output is now up to date. If it is not, the compiler has said why.
    pub(super) fn perform(&self) -> Result<bool> {
        let importable = importable_files(self.arguments.folders("-I"), self.arguments.folders("-J"));
        self.plan.claim(&self.output);
        let mut last: Option<Manifest> = self.plan.cache.get_value(self.cache_key());
        if let Some(last) = &mut last
            && last.refresh()
            && (last.command, last.importable) == (self.whole_command_key(), Key::of(&importable))
        {
            tracing::debug!("{} is up to date", self.output.display());
            return self.record(last).map(|()| true);
        }
        let why = if last.is_some() { "a file or flag has changed" } else { "it has no manifest" };
        tracing::debug!("building {}, as {why}", self.output.display());
        self.run(Codegen::Split, importable, last.map_or(vec![], |last| last.inputs))
    }

    /// `last_inputs` are the files that this step read last time, as they are now.
    fn run(&self, codegen: Codegen, importable: Vec<PathBuf>, last_inputs: Vec<Fingerprint>) -> Result<bool> {
        // Should we be killed, a half-written output must not count as up to date.
        self.plan.cache.remove(self.cache_key());
        let mut before: HashMap<_, _> =
            last_inputs.into_iter().map(|file| (file.path.clone(), file)).collect();
        let mut read = self.named_files(&importable);
        for path in &read {
            before.entry(path.clone()).or_insert_with(|| Fingerprint::of(path.clone()));
        }
        let started = SystemTime::now();
        let Some(mut written) = self.compile(codegen)? else { return Ok(false) };
        if self.plan.pads_thread_locals() && !self.arguments.links() {
            written.iter().filter(|file| file.is_file()).try_for_each(|file| pad_thread_locals(file))?;
        }

        let is_complete = self.add_listed_files(&mut read);
        // The key covers our own files. An object that was compiled again is linked again, even if it came out
        // the same, so that nothing remembered about the old binary is taken for the new one's.
        read.retain(|path| !path.starts_with(self.plan.scratch()));
        let (objects, inputs): (Vec<_>, Vec<_>) =
            read.into_iter().partition(|path| self.is_own_intermediate(path));
        written.extend(objects.into_iter().filter(|object| object.exists()));
        let as_read = |path: PathBuf| Fingerprint::as_read_since(path.clone(), started, before.get(&path));
        let manifest = Manifest {
            command: self.whole_command_key(),
            flags: self.command_key(is_setting),
            inputs: inputs.into_iter().filter(|path| self.is_lasting(path)).map(as_read).collect(),
            is_complete: is_complete && self.output.exists(),
            importable: Key::of(importable),
            outputs: written.into_iter().map(Stamp::of_output).collect(),
            weakening_flags: self.plan.weakening_flags(&self.given),
            unchecked: [self.unchecked.take(), self.twins.unchecked.clone()].concat(),
        };
        self.record(&manifest).map(|()| true)
    }

    /// Stores the manifest for the next run, and for the command that started dub.
    fn record(&self, manifest: &Manifest) -> Result<()> {
        let json = serde_json::to_vec(manifest).on("write", &self.scratch)?;
        self.plan.cache.put_if_new(self.cache_key(), &json);
        write_file(&self.scratch.join(Plan::MANIFEST_FILE), json)
    }

    /// Returns the files that were written, or `None` if the compiler failed.
    fn compile(&self, codegen: Codegen) -> Result<Option<Vec<PathBuf>>> {
        let compiler = &self.plan.compiler;
        let mut arguments = self.arguments.clone();
        if self.compiles() && !self.lists_its_own_dependencies() {
            arguments.0.extend(compiler.dependency_flags(&self.scratch.join("imports")));
        }
        if self.arguments.links() {
            self.twins.apply(&mut arguments, &self.scratch)?;
            arguments.0.extend(self.plan.padding_flag().filter(|_| self.compiles()));
            return Ok(self.link(arguments)?.then(|| vec![self.output.clone()]));
        }
        // In dub's singleFile mode the object may go into an archive, which cannot hold a list of units.
        if codegen == Codegen::Split
            && self.arguments.sources().count() > 1
            && let Some(units) = CodegenUnits::plan(
                compiler,
                &self.plan.cache,
                self.scratch.clone(),
                self.units_folder(),
                &arguments,
            )
        {
            match units.compile(&arguments) {
                Ok(None) => return Ok(None),
                Ok(Some(objects)) => {
                    write_object_list(&self.output, &objects).on("write", &self.output)?;
                    return Ok(Some([objects, vec![self.output.clone()]].concat()));
                }
                Err(cause) => tracing::warn!("compiling as one object, as the units failed: {cause}"),
            }
        }
        let _ = fs::remove_dir_all(self.units_folder());
        Ok(relay(self.invoke(&arguments)?).then(|| vec![self.output.clone()]))
    }

    fn link(&self, plain: Arguments) -> Result<bool> {
        let mut arguments = plain.clone();
        let flag = format!("{LINKER_LIST_FLAG}={}", self.scratch.join("linked").display());
        arguments.0.extend(self.plan.compiler.linker_argument(&flag));
        let mut linked = self.invoke(&arguments)?;
        // GNU ld has the option since 2.35. With an older one, each run links again.
        if !linked.status.success() && String::from_utf8_lossy(&linked.stdout).contains(LINKER_LIST_FLAG) {
            tracing::warn!("this linker cannot list what it reads, so every run links again");
            arguments = plain;
            linked = self.invoke(&arguments)?;
        }
        if !linked.status.success() {
            tracing::info!("the link failed:\n{}", String::from_utf8_lossy(&linked.stdout));
        }
        if !linked.status.success() && self.recompile_whole()? {
            linked = self.invoke(&arguments)?;
        }
        // A package that has a `std` module of its own may clash with ours.
        if !linked.status.success() && arguments.remove(self.plan.phobos_flags()) {
            tracing::warn!(
                "linking again with the stock Phobos:\n{}",
                String::from_utf8_lossy(&linked.stdout)
            );
            linked = self.invoke(&arguments)?;
            self.unchecked
                .borrow_mut()
                .push("accesses inside Phobos, whose checked build does not link here".into());
        }
        Ok(relay(linked))
    }

    /// Some programs link only as one object. Returns whether any of this link's objects was in codegen units.
    fn recompile_whole(&self) -> Result<bool> {
        let mut has_any = false;
        for object in self.arguments.0.iter().filter(|word| word.ends_with(".o")) {
            let given = scratch_for(self.plan, &absolute(object)).join("given");
            let Ok(given) = Arguments::read(&[format!("@{}", given.display())], self.plan.compiler.dialect)
            else {
                continue;
            };
            let step = Step::new(self.plan, given)?;
            if step.units_folder().exists() {
                tracing::warn!("the link failed, so {object} is compiled again as one object");
                let importable = importable_files(step.arguments.folders("-I"), step.arguments.folders("-J"));
                has_any |= step.run(Codegen::Whole, importable, vec![])?;
            }
        }
        Ok(has_any)
    }

    fn invoke(&self, arguments: &Arguments) -> Result<std::process::Output> {
        let (compiler, file) = (&self.plan.compiler, self.scratch.join("arguments"));
        write_file(&file, arguments.encode(compiler.dialect))?;
        tracing::debug!("started {} {}", compiler.path.display(), shell_words(&arguments.0));
        // No D compiler lists the headers that ImportC includes. This has GCC's preprocessor append them to a file.
        self.plan
            .without_gcc_links(duct::cmd!(&compiler.path, format!("@{}", file.display())))
            .env("SUNPRO_DEPENDENCIES", self.scratch.join("headers"))
            .stderr_to_stdout()
            .stdout_capture()
            .unchecked()
            .run()
            .on("start", &compiler.path)
    }

    /// The inputs that are known before the compiler runs.
    fn named_files(&self, importable: &[PathBuf]) -> BTreeSet<PathBuf> {
        let values = self.arguments.0.iter().filter(|word| !word.starts_with("-o")).map(|word| {
            word.split_once('=').filter(|_| word.starts_with('-')).map_or(word.as_str(), |(_, value)| value)
        });
        let named = values.map(absolute).filter(|path| path.is_file() && *path != self.output);
        let mut files: BTreeSet<_> =
            named.chain(LOCAL_CONFIGURATIONS.map(absolute)).chain(self.twins.replaced()).collect();
        // GDC lists the imports of its first module only, so there everything that it could import counts.
        if self.plan.compiler.family == Family::Gdc {
            files.extend(importable.iter().map(absolute));
        }
        files
    }

    /// Adds what the compiler, the preprocessor and the linker have listed. Returns whether that is all they read.
    fn add_listed_files(&self, files: &mut BTreeSet<PathBuf>) -> bool {
        let mut add = |list: &str, parse: &dyn Fn(&str) -> Vec<PathBuf>| {
            let text = fs::read_to_string(self.scratch.join(list));
            text.map(|text| files.extend(parse(&text).iter().map(absolute))).is_ok()
        };
        let has_imports = add("imports", &|text| depfile::imports(text, self.plan.compiler.family));
        let has_headers = add("headers", &depfile::prerequisites);
        let has_linked = add("linked", &depfile::phony_targets);
        let has_c =
            files.iter().any(|file| file.extension().is_some_and(|ending| ending == "c" || ending == "h"));
        (has_imports || !self.compiles())
            && (has_linked || !self.arguments.links())
            && (has_headers || !has_c)
    }

    /// Whether `path` is an object that an earlier step left beside this one's output.
    fn is_own_intermediate(&self, path: &Path) -> bool {
        path.extension().is_some_and(|ending| ending == "o")
            && self.output.parent().is_some_and(|folder| path.starts_with(folder))
    }

    /// False for the temporary object of a call that both compiles and links.
    fn is_lasting(&self, path: &Path) -> bool {
        path.exists() || path.extension().is_none_or(|ending| ending != "o")
    }

    fn compiles(&self) -> bool {
        self.arguments.0.iter().any(|word| !word.starts_with('-') && is_module(Path::new(word)))
    }

    /// A second list would replace the one that the user asked for, or be refused.
    fn lists_its_own_dependencies(&self) -> bool {
        let names = self.arguments.0.iter().filter(|word| word.starts_with('-'));
        names
            .map(|word| word.trim_start_matches('-'))
            .any(|name| name.starts_with("makedeps") || name == "MF")
    }

    fn units_folder(&self) -> PathBuf {
        self.output.with_extension("units")
    }

    fn cache_key(&self) -> Key {
        Key::of_this_build(("manifest", &self.output))
    }

    fn whole_command_key(&self) -> Key {
        Key::of((self.command_key(|_| true), self.twins.key()))
    }

    fn command_key(&self, counts: impl Fn(&str) -> bool) -> Key {
        let words: Vec<_> = self.given.0.iter().filter(|word| counts(word)).collect();
        Key::of((self.plan.key, words, env::current_dir().ok(), VARIABLES.map(env::var_os)))
    }
}

/// Whether `word` is a flag whose value stays the same when a module is added. dub names the folder of its
/// generated main file after the package's modules, and its output's folder after that.
fn is_setting(word: &str) -> bool {
    word.starts_with('-') && !word.starts_with("-o") && !word.starts_with("-I")
}

fn scratch_for(plan: &Plan, output: &Path) -> PathBuf {
    plan.steps_folder().join(Key::of(output).to_string())
}

fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned())
}

/// Passes on what the compiler printed, and returns whether it succeeded.
fn relay(output: std::process::Output) -> bool {
    let _ = io::stderr().write_all(&output.stdout);
    output.status.success()
}
