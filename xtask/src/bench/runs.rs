//! The cost of running tests that are already built.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::builds::by_hand;
use super::generate::suite;
use super::lab::{Cost, Files, Lab, Target};

/// A baseline that starts one process for each test is measured on this many, and scaled up.
const SAMPLE: usize = 10;

const SMALL_TEST: &str = "auto numbers = new int[10]; numbers[$N % 10] = $N; assert(numbers[$N % 10] == $N);";
const STALE_READ: &str = "auto p = cast(int*) malloc(4); free(p); sink = *p + $N;";
const C_MEMORY: &str = "import core.stdc.stdio, core.stdc.stdlib; __gshared int sink;";

/// Lets a binary built by hand run one test, as a harness of one process for each test needs.
const PICKER: &str = "module picker;
import core.runtime;
static import m0;
shared static this()
{
    Runtime.extendedModuleUnitTester = { __traits(getUnitTests, m0)[0](); return UnitTestResult(1, 1, false, false); };
}
";

pub fn rows(lab: &Lab) -> Result<()> {
    parallel(lab)?;
    let (small, defective) = (suite(10, 500, "", SMALL_TEST), suite(10, 100, C_MEMORY, STALE_READ));
    let leak_check = "valgrind --leak-check=full";
    let against_a_process_each = [
        ("Isolation, 500 tests", "dub-isolate -j1", "unittest", "", 5.0),
        (
            "Isolation, 500 tests, thread",
            "dub-isolate -j1 --sanitize thread",
            "san-thread",
            "TSAN_OPTIONS=atexit_sleep_ms=0",
            5.0,
        ),
        ("Isolation, 500 tests, address", "dub-isolate -j1 --sanitize address", "san-address", "", 3.0),
        ("Default mode, 500 tests, address", "dub-sanitize address", "san-address", "", 20.0),
        (
            "Isolation, 500 tests, memcheck",
            "dub-isolate -j1 --valgrind memcheck",
            "unittest",
            leak_check,
            10.0,
        ),
        ("Default mode, 500 tests, memcheck", "dub-valgrind", "unittest", leak_check, 50.0),
    ];
    for (name, ours, build_type, tool, least) in against_a_process_each {
        process_each(lab, name, (&small, 500), ours, (build_type, tool), least)?;
    }
    process_each(
        lab,
        "100 tests with a finding each",
        (&defective, 100),
        "dub-sanitize address",
        ("san-address", ""),
        5.0,
    )?;

    let flood = |lines: usize| {
        suite(
            1,
            1,
            C_MEMORY,
            &format!("foreach (i; 0 .. {lines}) printf(`line %d of many%c`, i, 10); assert(sink);"),
        )
    };
    let all_formats = "dub-sanitize address --junit junit.xml --sarif report.sarif";
    scaling(lab, "tests", all_formats, |times| suite(10 * times, 1000 * times, "", SMALL_TEST))?;
    scaling(lab, "tests, as JSON", "dub-isolate --format json", |times| {
        suite(10 * times, 200 * times, "", SMALL_TEST)
    })?;
    scaling(lab, "findings", all_formats, |times| suite(10, 50 * times, C_MEMORY, STALE_READ))?;
    scaling(lab, "output", all_formats, |times| flood(100_000 * times))?;
    small_commands(lab)?;
    many_tests(lab)
}

/// A package that `line` has built already.
fn warm(lab: &Lab, files: &Files, line: &str) -> Result<PathBuf> {
    let package = lab.package(files)?;
    run(lab, &package, line).map(|_| package)
}

fn run(lab: &Lab, package: &Path, line: &str) -> Result<Cost> {
    lab.time(package, line, &[0, 1, 2, 23, 66])
}

fn parallel(lab: &Lab) -> Result<()> {
    let (name, ours, theirs) =
        ("Run-bound suite, `-j2`", "dub-sanitize address -j2", "dub test -b san-address");
    if !lab.wants(name) {
        return Ok(());
    }
    let sieve = "auto marks = new bool[200_000]; foreach (step; 2 .. 3000 + $N) for (size_t i; i < marks.length; i += 1 + step % 97) marks[i] ^= true;";
    let package = warm(lab, &suite(20, 40, "", sieve), ours)?;
    let other = by_hand(lab, &package)?;
    run(lab, &other, theirs)?;
    lab.compare(name, Target::Faster(1.6), || run(lab, &package, ours), || run(lab, &other, theirs))
}

fn process_each(
    lab: &Lab,
    name: &str,
    (files, count): (&Files, usize),
    ours: &str,
    (build_type, tool): (&str, &str),
    least: f64,
) -> Result<()> {
    if !lab.wants(name) {
        return Ok(());
    }
    let package = warm(lab, files, ours)?;
    let other =
        by_hand(lab, &lab.package(&[&files[..], &[("source/picker.d".into(), PICKER.into())]].concat())?)?;
    run(lab, &other, &format!("dub test -b {build_type}"))?;
    let line = format!("{tool} {}", other.join("bench-test-library").display());
    let baseline = || {
        let sample = (0..SAMPLE)
            .try_fold(Cost::default(), |sum, _| run(lab, &other, &line).map(|cost| sum.and(cost)))?;
        Ok(sample.times(count as f64 / SAMPLE as f64))
    };
    lab.compare(name, Target::Faster(least), || run(lab, &package, ours), baseline)
}

fn scaling(lab: &Lab, what: &str, line: &str, files: impl Fn(usize) -> Files) -> Result<()> {
    let name = format!("Ten times the {what}");
    if !lab.wants(&name) {
        return Ok(());
    }
    let (once, tenfold) = (warm(lab, &files(1), line)?, warm(lab, &files(10), line)?);
    lab.compare(&name, Target::Within(11.0), || run(lab, &tenfold, line), || run(lab, &once, line))
}

fn small_commands(lab: &Lab) -> Result<()> {
    let files = suite(1, 1, "", "");
    if lab.wants("`dub-sancaps`") {
        let package = warm(lab, &files, "dub-sancaps")?;
        lab.compare(
            "`dub-sancaps`",
            Target::Beyond(0.1),
            || run(lab, &package, "dub-sancaps"),
            || run(lab, &package, "true"),
        )?;
    }
    let fresh = |line| lab.time(&lab.package(&files)?, line, &[0]);
    lab.compare(
        "`init`",
        Target::Beyond(0.1),
        || fresh("dub-sanitize init"),
        || fresh("dub convert -s -f json"),
    )
}

/// The table's peaks are those of the largest process, which here would be the test binary's.
fn many_tests(lab: &Lab) -> Result<()> {
    let (name, line) = ("50,000 tests", "dub-isolate --format json --junit junit.xml");
    if !lab.wants(name) {
        return Ok(());
    }
    let package = lab.package(&suite(100, 50_000, "", "assert($N + 1);"))?;
    let mut child = lab
        .command(&package, line)?
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()?;
    let mut kilobytes = None;
    while child.try_wait()?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        kilobytes = peak.or(kilobytes);
        std::thread::sleep(Duration::from_millis(5));
    }
    anyhow::ensure!(child.wait()?.success(), "`{line}` failed");
    println!(
        "| {name} | | | {} MB in our process | 200 MB | |",
        kilobytes.context("no memory reading")? / 1024
    );
    Ok(())
}
