//! Valgrind's two race detectors, helgrind and DRD.

mod atomics;

use std::path::Path;

use crate::base::error::Result;
use crate::base::files::write_file;
use crate::base::process::Command;
use crate::checker::{
    Definition, Destination, Instrumentation, Launch, Setup, Subject, phobos, planted, words,
};
use crate::dlang::toolchain::Compiler;
use crate::model::finding::{Category, Finding, Role, Stack};

pub(crate) const HELGRIND: Definition = Definition {
    command: &["dub-valgrind", "helgrind"],
    finds: "data races, lock-order inversions and pthread misuse",
    categories: &[Category::Race, Category::Threading],
    slowdown: "20-100x",
    // Here our runtime only takes false reports away, which the self-test's correct test proves.
    planted: &[planted::RACE],
    instrument,
    launch: |setup, program, destination| launch(setup, program, destination, &HELGRIND_DIALECT, &[]),
    is_druntimes_noise,
    unchecked_in_prebuilt,
    ..super::BASE
};

pub(crate) const DRD: Definition = Definition {
    command: &["dub-valgrind", "drd"],
    finds: "data races and pthread misuse",
    launch: |setup, program, destination| {
        // `scope` delegates and `parallel` loops share locals. D signals a condition with or without its mutex.
        let options = ["--check-stack-var=yes", "--report-signal-unlocked=no"];
        launch(setup, program, destination, &DRD_DIALECT, &options)
    },
    ..HELGRIND
};

/// The words in which the suppression files of the two tools differ. Ours are written in helgrind's.
struct Dialect {
    race: &'static str,
    /// The library that holds the tool's replacements for pthread functions.
    library: &'static str,
}

const HELGRIND_DIALECT: Dialect = Dialect { race: "Helgrind:Race", library: "vgpreload_helgrind" };
const DRD_DIALECT: Dialect = Dialect { race: "drd:ConflictingAccess", library: "vgpreload_drd" };

/// The code that orders the user's accesses with atomics or by a collection.
const UNSEEN_ORDERS: [&str; 5] =
    ["std.parallelism.", "std.concurrency.initOnce", "std.experimental.allocator.", "rt_finalize", "rt_term"];
const ALWAYS: &str = include_str!("../../../suppressions/races.supp");
const WITHOUT_OUR_RUNTIME: &str = include_str!("../../../suppressions/races-prebuilt.supp");

fn instrument(setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
    let units = phobos::for_race_detectors(setup, compiler)?;
    let mut added = Instrumentation { has_hooks: true, units, ..Default::default() };
    if setup.subject == Subject::BetterC {
        return Ok(added);
    }
    match atomics::observing(setup.host, compiler)? {
        Some(flags) => added.flags = flags,
        None => {
            tracing::warn!(
                "building with the plain core.atomic of {compiler}, as ours cannot stand in for it"
            );
            added.unchecked.push("what `core.atomic` orders, where reports may be false".into());
        }
    }
    Ok(added)
}

fn launch(
    setup: &Setup,
    program: Command,
    destination: Destination,
    dialect: &Dialect,
    options: &[&str],
) -> Result<Launch> {
    let mut options = words(options);
    if let Destination::Folder(folder) = destination {
        let file = folder.join("races.supp");
        write_file(&file, suppressions(dialect, setup.subject, super::version(setup.host)?))?;
        options.push(format!("--suppressions={}", file.display()));
    }
    super::launch(setup, program, destination, options, &[])
}

fn unchecked_in_prebuilt(_: &Path) -> Option<&'static str> {
    Some(
        "races on GC memory and on stacks, inside Phobos and druntime, and around tasks, `initOnce` and \
         finalizers, which only a run without --binary can judge",
    )
}

/// Without our runtime, the detector sees neither the collector hand memory on nor the orders that Phobos makes
/// with atomics. A race stands only where none of that can be behind it.
fn is_druntimes_noise(finding: &Finding) -> bool {
    let is_in = |parts: &[&str]| {
        finding.stacks.iter().flat_map(names).any(|name| parts.iter().any(|part| name.starts_with(part)))
    };
    match finding.category {
        Category::Race => {
            !is_outside_gc_and_stacks(finding)
                || finding.sides().any(|access| is_librarys(access) || is_cut_short(access))
                || is_in(&UNSEEN_ORDERS)
                || !shows_other_side(finding)
        }
        _ => finding.kind == "SemaphoreErr" && is_in(&["thread_suspend"]),
    }
}

fn suppressions(dialect: &Dialect, subject: Subject, version: (u32, u32)) -> String {
    let more = if subject == Subject::Prebuilt { WITHOUT_OUR_RUNTIME } else { "" };
    // An older helgrind refuses a file that names this kind.
    let misc =
        ALWAYS.split_inclusive("}\n").filter(|entry| version >= (3, 21) && entry.contains("Helgrind:Misc"));
    let dubious = misc.collect::<String>().replace("Helgrind:Misc", "Helgrind:Dubious");
    format!("{ALWAYS}\n{dubious}\n{more}")
        .replace(HELGRIND_DIALECT.race, dialect.race)
        .replace(HELGRIND_DIALECT.library, dialect.library)
}

fn names(stack: &Stack) -> impl Iterator<Item = &str> {
    stack.frames.iter().filter_map(|frame| frame.function.as_deref())
}

/// Whether the race is on a static variable or a `malloc` block, in helgrind's words or DRD's.
fn is_outside_gc_and_stacks(race: &Finding) -> bool {
    race.stacks.iter().any(|stack| stack.role == Role::Allocation)
        || ["inside data symbol", "BSS section", "Data section"].iter().any(|words| race.raw.contains(words))
}

/// DRD has no stack for a thread that has ended.
fn shows_other_side(race: &Finding) -> bool {
    race.stacks.iter().skip(1).any(|stack| stack.role != Role::Allocation)
}

/// Whether the innermost D function is druntime's or Phobos's, which may guard its data with atomics.
fn is_librarys(access: &Stack) -> bool {
    let innermost = names(access).find(|name| name.contains('.') || name.starts_with("_d_"));
    innermost.is_some_and(|name| {
        ["std.", "core.", "rt.", "gcc.", "_d_"].iter().any(|start| name.starts_with(start))
    })
}

/// helgrind keeps only the innermost calls of the earlier access, so a task may be further out.
fn is_cut_short(access: &Stack) -> bool {
    const KEPT: usize = 8;
    access.label.starts_with("earlier")
        && !access.label.ends_with("the main thread")
        && access.frames.len() >= KEPT
        && !names(access).any(|name| ["thread_entryPoint", "start_thread"].contains(&name))
}
