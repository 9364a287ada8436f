//! `cargo xtask arm64`: tries the release archive and the end-to-end tests on an emulated arm64 machine.

mod machine;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cross::Processor;
use crate::{dist, repository};

/// The tests that run a fixture full of verdicts, and those of the code that depends on the processor.
const USUAL_TESTS: [&str; 6] = [
    "runtime_units::the_runtimes_unittests_pass",
    "heap::defects_in_gc_memory",
    "heap::a_leak_is_charged",
    "heap::tests_that_never_collect",
    "races::thread_tells_races",
    "runner::every_ending",
];

#[derive(clap::Args)]
pub struct Options {
    /// Filters for the end-to-end tests [default: the heap, leak, race and runner fixtures]
    tests: Vec<String>,
    /// Test with GDC as well as LDC, which takes over twice as long
    #[arg(long)]
    gdc: bool,
    /// Boot this kernel in place of Debian's, as for another page size. It must have NVMe and ext4 built in
    #[arg(long, value_name = "IMAGE")]
    kernel: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let (tests, binaries) = (build_tests()?, Processor::Aarch64.output_folder());
    let scratch = tempfile::tempdir()?;
    let archive = dist::pack(Processor::Aarch64, &binaries, scratch.path())?;
    // The tests find the commands, the fixtures and the manual at the paths that were compiled into them.
    let mut files = vec![archive.clone(), tests.clone()];
    files.extend(
        ["crates/dub-sanitize", "docs", "dub-templates", "tests"].map(|path| repository().join(path)),
    );
    files.extend(dist::commands().map(|command| binaries.join(command.get_name())));
    let passed = machine::run(&script(options, &archive, &tests)?, &files, options.kernel.as_deref())?;
    ensure!(passed, "the run on arm64 failed");
    Ok(())
}

/// Builds the commands too. Returns the test program.
fn build_tests() -> Result<PathBuf> {
    let build =
        Processor::Aarch64.cargo("test --no-run --test e2e --message-format json-render-diagnostics")?;
    let messages = build.read()?;
    let mut artifacts =
        messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let tests =
        artifacts.find(|artifact| artifact["target"]["name"] == "e2e" && artifact["executable"].is_string());
    Ok(tests.as_ref().and_then(|it| it["executable"].as_str()).context("cargo built no tests")?.into())
}

fn script(options: &Options, archive: &Path, tests: &Path) -> Result<String> {
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    let filters = match &options.tests[..] {
        [] => USUAL_TESTS.join(" "),
        chosen => shlex::try_join(chosen.iter().map(String::as_str))?,
    };
    // The demo shares the tests' cache, since building Phobos takes minutes here.
    let cache = quoted(&Processor::Aarch64.output_folder().with_file_name("tmp").join("cache"))?;
    let (archive, tests, demo) =
        (quoted(archive)?, quoted(tests)?, quoted(&repository().join("tests/fixtures/demo"))?);
    let toolchain = if options.gdc { "" } else { "E2E_TOOLCHAIN=/usr/bin" };
    Ok(format!(
        r#"set -e
echo "$(uname -srm), with pages of $(getconf PAGESIZE) bytes, as $(id -un)"
mkdir release && tar -xzf {archive} -C release --strip-components 1
cp -r {demo} demo
code=0
DUB_SANITIZE_CACHE={cache} release/bin/dub-sanitize thread --root demo || code=$?
[ $code = 66 ] || {{ echo "the demo's race was not found: exit $code"; exit 1; }}
[ -n "$({tests} --list --format terse {filters})" ] || {{ echo "no test matches"; exit 1; }}
{toolchain} {tests} {filters}
"#
    ))
}
