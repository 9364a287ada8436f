//! The compiler that dub is given: one of our own binaries under another name, which edits each command
//! line and passes it on to the real compiler.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use super::c_twins::Twins;
use super::c_twins::compile::{self as gcc, GccCall};
use super::manifest::Manifest;
use super::shared_outputs::SharedOutputs;
use super::step::Step;
use super::{GENERATED_MAIN, flags};
use crate::base::artifact_backup::Target;
use crate::base::cache::{Cache, Key};
use crate::base::error::{Error, OnPath, Result};
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::base::platform::elf;
use crate::base::process::Command;
use crate::dlang::toolchain::{Compiler, Family};

const NAME_MARK: &str = "-dubsan-";
const STEPS_FOLDER: &str = "steps";
const GCC_FOLDER: &str = "gcc";
const GDC_FOLDER: &str = "gdc";
const PLAN_FILE: &str = "plan.json";
const PLAN_VARIABLE: &str = "DUB_SANITIZE_PLAN";

/// What to do to the user's compiles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Additions {
    /// From DFLAGS and the recipe's `san-*` type. They are treated like the recipe's own flags.
    pub users_flags: Vec<String>,
    pub flags: Vec<String>,
    /// Flags and objects for an executable's link.
    pub link: Vec<String>,
    /// Those that add the checked Phobos, which a link may have to go without.
    pub phobos_flags: Vec<String>,
    pub twins: Twins,
    pub pads_thread_locals: bool,
    pub keep_optimisation: bool,
    /// A main file whose `main` may be compiled out under `-unittest`.
    pub main_file: Option<PathBuf>,
    /// The main file of a `unittest` configuration, or dub's generated one, in whose place `main_file` goes.
    pub replaced_main: Option<PathBuf>,
    /// The user's libraries that dub will replace with ours.
    pub libraries: Vec<Target>,
    /// Set for a program that builds beside others.
    pub shared_outputs: Option<SharedOutputs>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub compiler: Compiler,
    pub cache: Cache,
    /// A hash of the compiler and the additions.
    pub key: Key,
    folder: PathBuf,
    additions: Additions,
}

/// A compiler wrapper, ready for dub to call.
pub(crate) struct CompilerWrapper {
    name: String,
    real_name: String,
    folder: PathBuf,
}

impl CompilerWrapper {
    /// The name enters dub's build id, so `key` must cover whatever changes the build.
    pub(crate) fn install(host: &Host, compiler: &Compiler, additions: Additions, key: Key) -> Result<Self> {
        // dub picks its driver by looking for these words anywhere in the compiler's path, so it gets a bare name.
        let name = format!("{}{NAME_MARK}{:.16}", compiler.dialect.name(), key.to_string());
        let folder = host.new_folder("compiler")?;
        let link = folder.join(&name);
        env::current_exe().and_then(|us| std::os::unix::fs::symlink(us, &link)).on("create", &link)?;
        if additions.pads_thread_locals && compiler.family == Family::Gdc {
            gcc::install_assembler(&folder.join(GDC_FOLDER))?;
        }
        let plan = Plan {
            compiler: compiler.clone(),
            cache: host.cache.clone(),
            key,
            folder: folder.clone(),
            additions,
        };
        let plan = serde_json::to_vec(&plan)
            .map_err(|cause| Error::usage(format!("cannot pass a path to dub: {cause}")))?;
        write_file(&folder.join(PLAN_FILE), plan)?;
        Ok(Self { name, real_name: compiler.path.display().to_string(), folder })
    }

    /// Makes a dub command use this compiler wrapper.
    pub(crate) fn give_to(&self, dub: Command) -> Command {
        let mut path = OsString::from(&self.folder);
        path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
        dub.arg(format!("--compiler={}", self.name))
            .env("PATH", path)
            .env(PLAN_VARIABLE, self.folder.join(PLAN_FILE))
    }

    /// Makes the C and C++ compiles that a dub command starts leave instrumented twins.
    pub(super) fn watch_gcc(&self, dub: Command) -> Result<Command> {
        gcc::install(&self.folder.join(GCC_FOLDER), dub)
    }

    /// What each call that dub has made so far read and wrote.
    pub(super) fn manifests(&self) -> Result<Vec<Manifest>> {
        let steps = fs::read_dir(self.folder.join(STEPS_FOLDER)).into_iter().flatten().flatten();
        let read = |file: PathBuf| {
            fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).on("read", &file)
        };
        steps.map(|step| read(step.path().join(Plan::MANIFEST_FILE))).collect()
    }

    /// What dub printed, with the real compiler's name for ours.
    pub(crate) fn unmask(&self, log: &str) -> String {
        log.replace(&self.name, &self.real_name)
    }

    /// Undoes `give_to` in the environment of a program that dub started.
    pub(crate) fn take_from(&self, program: Command) -> Command {
        let path = program.env.get(std::ffi::OsStr::new("PATH")).cloned().unwrap_or_default();
        let others = env::join_paths(env::split_paths(&path).filter(|folder| *folder != self.folder));
        let program = program.env("PATH", others.unwrap_or(path)).without_env(PLAN_VARIABLE);
        let search_path = program.env.get(std::ffi::OsStr::new(gcc::SEARCH_PATH));
        match gcc::users_search_path(&self.folder.join(GCC_FOLDER), search_path) {
            Some(users) => program.env(gcc::SEARCH_PATH, users),
            None => program.without_env(gcc::SEARCH_PATH),
        }
    }
}

/// Whether a process with this name is a compiler wrapper.
pub(crate) fn is_called(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.to_string_lossy().contains(NAME_MARK))
}

/// The compiler wrapper's `main`.
pub(crate) fn serve() -> Result<ExitCode> {
    let file =
        env::var_os(PLAN_VARIABLE).ok_or_else(|| Error::internal(format!("{PLAN_VARIABLE} is not set")))?;
    let plan = Plan::read(Path::new(&file))?;
    let given: Vec<String> =
        env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    // A recipe's commands inherit us as $DC. What they build is a tool or the user's own output: leave it plain.
    let for_a_command = env::var_os("DUB_PACKAGES_USED").is_some();
    if given.iter().any(|argument| argument.contains("dub_platform_probe") || argument == "-dumpfullversion")
    {
        // dub would take a line of our log for the compiler's version.
        let unlogged = tracing::subscriber::NoSubscriber::new();
        return tracing::subscriber::with_default(unlogged, || plan.answer_probe(&given, for_a_command));
    }
    if for_a_command {
        return Err(plan.become_compiler(&given));
    }
    let given = Arguments::read(&given, plan.compiler.dialect)?;
    let perform = |arguments| Step::new(&plan, arguments)?.perform();
    let succeeded = match &plan.additions.shared_outputs {
        Some(shared) => shared.perform(given, plan.compiler.dialect, perform)?,
        None => perform(given)?,
    };
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The `main` of the link called `program` that GCC has taken for its compiler or assembler.
pub(crate) fn serve_gcc(program: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    // The plan is found from the link, since a Makefile may clear the environment.
    let folder = program.parent().unwrap_or(program);
    let plan = Plan::read(&folder.with_file_name(PLAN_FILE))?;
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let call = GccCall {
        cache: &plan.cache,
        folder,
        twins: plan.twins(),
        name: &name,
        arguments: arguments.to_vec(),
    };
    if folder.ends_with(GDC_FOLDER) { call.assemble_and_pad() } else { call.perform() }
}

impl Plan {
    fn read(file: &Path) -> Result<Self> {
        fs::read(file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).on("read", file)
    }

    pub(super) fn phobos_flags(&self) -> &[String] {
        &self.additions.phobos_flags
    }

    pub(super) fn twins(&self) -> &Twins {
        &self.additions.twins
    }

    pub(super) fn pads_thread_locals(&self) -> bool {
        self.additions.pads_thread_locals
    }

    /// The flag with which a call that both compiles and links still has its thread-local variables padded.
    pub(super) fn padding_flag(&self) -> Option<String> {
        let folder = self.folder.join(GDC_FOLDER);
        folder.exists().then(|| format!("-B{}/", folder.display()))
    }

    /// Keeps the D compiler's own calls of GCC away from our links.
    pub(super) fn without_gcc_links(&self, compile: duct::Expression) -> duct::Expression {
        gcc::with_users_search_path(compile, &self.folder.join(GCC_FOLDER))
    }

    /// Where a step leaves its manifest, inside its own folder.
    pub(super) const MANIFEST_FILE: &str = "manifest.json";

    /// The folder that holds everything which lasts only as long as this command.
    pub(super) fn scratch(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub(super) fn steps_folder(&self) -> PathBuf {
        self.folder.join(STEPS_FOLDER)
    }

    /// Tells the backups that `output`, if it is a library, is ours.
    pub(super) fn claim(&self, output: &Path) {
        let replaced =
            self.additions.libraries.iter().filter(|target| target.path.file_name() == output.file_name());
        replaced.for_each(|target| target.note_origin(output));
    }

    pub(super) fn weakening_flags(&self, given: &Arguments) -> Vec<String> {
        given
            .0
            .iter()
            .chain(&self.additions.users_flags)
            .filter(|flag| flags::weakens(flag))
            .cloned()
            .collect()
    }

    pub(super) fn edit(&self, Arguments(mut words): Arguments) -> Result<Arguments> {
        let added = &self.additions;
        words.extend(added.users_flags.iter().cloned());
        while let Some(at) = words.windows(2).position(|pair| pair[0] == "-Xlinker" && elf::strips(&pair[1]))
        {
            words.drain(at..at + 2);
        }
        words.retain(|flag| !flags::clashes(flag) && (added.keep_optimisation || !flags::optimises(flag)));
        words.iter_mut().for_each(flags::avoid_lto_libraries);
        words.extend(added.flags.iter().cloned());

        let mut arguments = Arguments(words);
        if arguments.has(&["betterC", "fno-druntime"]) {
            self.replace_generated_main(&mut arguments)?;
        }
        if let (Some(replaced), Some(main_file)) = (&added.replaced_main, &added.main_file) {
            self.swap_main_file(&mut arguments, replaced, main_file)?;
        }
        let main_file = added.main_file.as_ref().and_then(|file| file.canonicalize().ok());
        if main_file.is_some() && arguments.sources().any(|source| source.canonicalize().ok() == main_file) {
            // This adds a `main` only where there is none.
            arguments.0.push(self.compiler.choose("-main", "-fmain", "-main").into());
        }
        if arguments.links_an_executable() {
            arguments.0.extend(added.link.iter().chain(&added.phobos_flags).cloned());
        }
        Ok(arguments)
    }

    /// Compiles `main_file` in place of the `replaced` one, if this call has that.
    fn swap_main_file(&self, arguments: &mut Arguments, replaced: &Path, main_file: &Path) -> Result<()> {
        let is_replaced = |word: &String| {
            word.ends_with(GENERATED_MAIN)
                || Path::new(word)
                    .canonicalize()
                    .is_ok_and(|file| replaced.canonicalize().is_ok_and(|it| it == file))
        };
        let Some(at) = arguments.0.iter().position(is_replaced) else { return Ok(()) };
        let old = std::mem::replace(&mut arguments.0[at], main_file.to_string_lossy().into_owned());
        // silly imports the generated module, so that stays, without its `main`.
        if old.ends_with(GENERATED_MAIN) {
            let ours = self.folder.join(GENERATED_MAIN);
            write_file(&ours, fs::read_to_string(&old).on("read", &old)?.replace(" main(", " unusedMain("))?;
            arguments.0.push(ours.to_string_lossy().into_owned());
        }
        Ok(())
    }

    /// Without druntime, the `main` of older dubs does not compile, and that of newer ones misses tests.
    fn replace_generated_main(&self, arguments: &mut Arguments) -> Result<()> {
        if let Some(generated) = arguments.0.iter_mut().find(|argument| argument.ends_with(GENERATED_MAIN)) {
            let ours = self.folder.join(GENERATED_MAIN);
            write_file(&ours, "module dub_test_root;\nextern (C) int main() { return 0; }\n")?;
            *generated = ours.to_string_lossy().into_owned();
        }
        Ok(())
    }

    /// Returns only if the compiler cannot start.
    fn become_compiler(&self, arguments: &[String]) -> Error {
        let cause = std::process::Command::new(&self.compiler.path).args(arguments).exec();
        Error::unavailable(format!("cannot start {}: {cause}", self.compiler.path.display()))
    }

    /// dub asks the compiler about its platform on every run, which is most of what an idle run costs.
    fn answer_probe(&self, given: &[String], for_a_command: bool) -> Result<ExitCode> {
        let question: Vec<_> =
            given.iter().map(|word| fs::read(word).unwrap_or_else(|_| word.clone().into())).collect();
        let answer: String =
            self.cache.remember(Key::of(("probe", self.compiler.identity, question)), || {
                let path = &self.compiler.path;
                let output = duct::cmd(path, given)
                    .stderr_to_stdout()
                    .stdout_capture()
                    .unchecked()
                    .run()
                    .on("start", path)?;
                let text = String::from_utf8_lossy(&output.stdout).into_owned();
                if output.status.success() { Ok(text) } else { Err(Error::unavailable(text)) }
            })?;
        let answer = if for_a_command { with_marked_version(&answer, self.compiler.dialect) } else { answer };
        io::stdout().write_all(answer.as_bytes()).on("write to", "standard output")?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A dub that a recipe's command starts shares our compiler name, and would file its plain builds under the
/// ids of our instrumented ones. The compiler's version enters the id too, so it gets a build tag.
fn with_marked_version(answer: &str, dialect: Family) -> String {
    let states_version = |line: &str| match dialect {
        Family::Gdc => line.starts_with(|c: char| c.is_ascii_digit()),
        _ => line.starts_with("version "),
    };
    let mark = |line: &str| match line.split_whitespace().find(|word| word.contains('.')) {
        Some(version) if states_version(line) => line.replacen(
            version,
            &format!("{version}{}plain", if version.contains('+') { '.' } else { '+' }),
            1,
        ),
        _ => line.to_owned(),
    };
    answer.split_inclusive('\n').map(mark).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_line_of_a_probe_is_marked() {
        let answer = "binary    /usr/bin/ldc2\nversion   1.30.0 (DMD v2.100.1)\n";
        assert_eq!(with_marked_version(answer, Family::Ldc), answer.replace("1.30.0", "1.30.0+plain"));
        assert_eq!(with_marked_version("12.2.0\n", Family::Gdc), "12.2.0+plain\n");
    }
}
