//! Which of the user's compiler flags would lose tests or findings, and what we add against that.

use crate::base::platform::elf;
use crate::dlang::toolchain::{Compiler, Family};

/// Optimisation inlines the tests into one function, where they cannot be told apart, and deletes the
/// accesses that a checker would have caught.
pub(super) fn optimises(flag: &str) -> bool {
    let Some(name) = name_of(flag) else { return false };
    let is_level = name.strip_prefix('O').is_some_and(|level| level.len() <= 1 || level == "fast");
    is_level
        || starts_with_any(name, &["inline", "finline", "enable-inlining", "enable-cross-module-inlining"])
}

/// Sanitizers exclude each other, a stripped binary has no tests to find, and link-time optimisation inlines
/// the calls that our runtime hooks.
pub(super) fn clashes(flag: &str) -> bool {
    let to_linker = flag.strip_prefix("-L=").or(flag.strip_prefix("-L")).or(flag.strip_prefix("-Wl,"));
    name_of(flag).is_some_and(|name| starts_with_any(name, &["fsanitize=", "flto"]))
        || flag == "-s"
        || to_linker.is_some_and(elf::strips)
}

/// LDC's `-lto` libraries are bitcode, which links only with `-flto`. Their plain twins take their place.
pub(super) fn avoid_lto_libraries(flag: &mut String) {
    if name_of(flag).is_some_and(|name| starts_with_any(name, &["defaultlib=", "debuglib="])) {
        *flag = flag.replace("-ldc-lto", "-ldc");
    }
}

/// Whether a flag in a recipe exempts code from a sanitizer, or turns some of its checks off.
pub(super) fn weakens(flag: &str) -> bool {
    const TUNING: [&str; 4] = ["asan-", "tsan-", "param=asan-", "param=tsan-"];
    // GDC also takes the value of `--param` as a word of its own.
    let name = name_of(flag).unwrap_or(flag);
    starts_with_any(
        name,
        &["fsanitize-blacklist", "fsanitize-ignorelist", "fsanitize-address-use-after-return=never"],
    ) || starts_with_any(name, &TUNING) && (name.ends_with("=0") || name.ends_with("=false"))
}

/// Splits DFLAGS into the flags to apply and those that could hide a test or a finding.
pub(super) fn sift_dflags(dflags: &str) -> (Vec<String>, Vec<String>) {
    const HIDING: [&str; 18] = [
        "fsanitize",
        "fno-sanitize",
        "asan",
        "tsan",
        "param",
        "unittest=",
        "fno-unittest",
        "release",
        "frelease",
        "check=",
        "checkaction=halt",
        "enable-asserts",
        "disable-asserts",
        "fno-assert",
        "boundscheck=",
        "fno-bounds-check",
        "fno-moduleinfo",
        "g0",
    ];
    let hides = |flag: &String| {
        name_of(flag).map_or(flag.starts_with("asan-"), |name| starts_with_any(name, &HIDING))
    };
    dflags.split_whitespace().map(str::to_owned).partition(|flag| !hides(flag))
}

/// What a binary is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Checking,
    Debugging,
}

/// Added to every compile: findings need lines, and tests must stay functions of their own.
pub(super) fn required(compiler: &Compiler, keep_optimisation: bool, purpose: Purpose) -> Vec<String> {
    // Only a debugger needs types and variables, which take a fifth of a build to describe.
    let lines =
        if purpose == Purpose::Debugging { "-g" } else { compiler.choose("-gline-tables-only", "-g1", "-g") };
    let more: &[&str] = match compiler.family {
        Family::Ldc if keep_optimisation => &["-disable-verify"],
        Family::Ldc => &["-disable-verify", "-O0", "-disable-inlining"],
        _ => &[],
    };
    [lines].iter().chain(more).map(|&flag| flag.to_owned()).collect()
}

fn name_of(flag: &str) -> Option<&str> {
    flag.strip_prefix("--").or(flag.strip_prefix('-'))
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_optimisation_is_known() {
        for flag in
            ["-O", "-O3", "--O2", "-Os", "-Ofast", "-inline", "-enable-inlining", "-finline-functions"]
        {
            assert!(optimises(flag), "{flag}");
        }
        for flag in ["-of=O3", "-Isource", "Other.d", "inline.d", "-od=x"] {
            assert!(!optimises(flag), "{flag}");
        }
    }

    #[test]
    fn dflags_keep_what_is_harmless() {
        let (kept, dropped) =
            sift_dflags("-d-version=Big --fsanitize-blacklist=all --param asan-stack=0 -L-lz -release");
        assert_eq!(kept, ["-d-version=Big", "-L-lz"]);
        assert_eq!(dropped, ["--fsanitize-blacklist=all", "--param", "asan-stack=0", "-release"]);
    }
}
