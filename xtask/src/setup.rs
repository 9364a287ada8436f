//! Installs the toolchains: OLD from Debian, and NEW from conda-forge into `target/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::cmd;

const FOR_THE_DEMO: [&str; 3] = ["ldc", "dub", "gcc"];

const FOR_THE_TESTS: [&str; 9] = [
    "gdc",
    "valgrind",
    "gdb",
    "git",
    "make",
    "pre-commit",
    "libxml2-utils",
    "python3-jsonschema",
    "libmir-core-dev",
];

const NEW: [&str; 3] = ["ldc=1.42", "dub", "valgrind"];

/// The folder that holds NEW's programs.
pub fn new_toolchain() -> PathBuf {
    crate::repository().join("target/toolchains/new/bin")
}

pub fn any_toolchain() -> Result<()> {
    let has = |program| which::which(program).is_ok();
    if has("dub") && (has("ldc2") || has("gdc")) { Ok(()) } else { install(&FOR_THE_DEMO) }
}

/// Returns whether NEW is there too.
pub fn both_toolchains() -> Result<bool> {
    install(&[&FOR_THE_DEMO[..], &FOR_THE_TESTS].concat())?;
    // These versions have been tried only as conda-forge builds them for x86-64.
    if !cfg!(target_arch = "x86_64") {
        return Ok(false);
    }
    let folder = new_toolchain();
    if ["ldc2", "dub", "valgrind"].iter().all(|program| folder.join(program).exists()) {
        return Ok(true);
    }
    if which::which("micromamba").is_err() {
        ensure!(
            std::env::var_os("CI").is_none(),
            "CI must test the NEW toolchain too, which needs micromamba on PATH"
        );
        return Ok(false);
    }
    conda_environment(folder.parent().context("the toolchain has no prefix")?, &NEW)?;
    Ok(true)
}

/// Installs from conda-forge into `prefix`. `arguments` names the packages, after any options for micromamba.
pub fn conda_environment(prefix: &Path, arguments: &[&str]) -> Result<()> {
    let prefix = prefix.to_string_lossy();
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", &prefix];
    let installed = cmd("micromamba", create.iter().chain(arguments)).run();
    installed.map(drop).with_context(|| format!("micromamba cannot install {}", arguments.join(" ")))
}

/// Installs those of Debian's `packages` that are missing.
pub fn install(packages: &[&str]) -> Result<()> {
    let is_installed = |package: &str| {
        let status = cmd!("dpkg-query", "--show", "--showformat=${Status}", package).stderr_null().read();
        status.is_ok_and(|status| status == "install ok installed")
    };
    let missing: Vec<_> = packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let as_root = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
    let apt = |arguments: &[&str]| {
        let line = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"].iter().chain(arguments);
        cmd(as_root, line)
            .run()
            .with_context(|| format!("cannot install {} with apt-get", missing.join(", ")))
    };
    apt(&["update"]).and_then(|_| apt(&[&["install"], &missing[..]].concat())).map(drop)
}
