//! `cargo xtask test --matrix`: the checkers' own tests again, on the tools that lie between and beyond OLD and NEW.
//! Each toolchain is NEW with one part exchanged for a package from conda-forge.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::setup::{conda_environment, new_toolchain};
use crate::{cargo, repository};

#[derive(Clone, Copy)]
enum Variant {
    Valgrind(&'static str),
    /// The sanitizer runtimes of official LDC downloads, in place of GCC's.
    CompilerRt(u32),
}

const VARIANTS: [Variant; 4] =
    [Variant::Valgrind("3.23"), Variant::CompilerRt(14), Variant::CompilerRt(18), Variant::CompilerRt(21)];

pub fn run() -> Result<()> {
    let mut failed = vec![];
    for variant in VARIANTS {
        println!("\nTesting with {}", variant.name());
        let tests = cargo(&format!("test --test e2e -- {}", variant.tests()));
        if !tests.env("E2E_TOOLCHAIN", variant.install()?).unchecked().run()?.status.success() {
            failed.push(variant.name());
        }
    }
    ensure!(failed.is_empty(), "tests failed with {}", failed.join(", "));
    Ok(())
}

impl Variant {
    fn name(self) -> String {
        match self {
            Self::Valgrind(version) => format!("valgrind-{version}"),
            Self::CompilerRt(version) => format!("compiler-rt-{version}"),
        }
    }

    /// Filters for the tests that run a fixture full of verdicts under the exchanged part.
    fn tests(self) -> &'static str {
        match self {
            Self::Valgrind(_) => "races::helgrind_ races::drd_ heap::defects_in_gc heap::a_leak_is_charged",
            Self::CompilerRt(_) => "races::thread_ heap::defects_in_gc heap::a_leak_is_charged",
        }
    }

    /// Returns the folder that holds its dub, compiler and Valgrind.
    fn install(self) -> Result<PathBuf> {
        let top = repository().join("target/matrix").join(self.name());
        let (packages, programs) = (top.join("packages"), top.join("bin"));
        if programs.exists() {
            fs::remove_dir_all(&programs)?;
        }
        fs::create_dir_all(&programs)?;
        match self {
            Self::Valgrind(version) => {
                let valgrind = packages.join("bin/valgrind");
                if !valgrind.exists() {
                    conda_environment(&packages, &[&format!("valgrind={version}")])?;
                }
                symlink(valgrind, programs.join("valgrind"))?;
            }
            Self::CompilerRt(version) => {
                if !packages.join("lib/clang").exists() {
                    // From 21, the package without a number holds only a dependency on the one with it.
                    let number = if version >= 21 { version.to_string() } else { String::new() };
                    conda_environment(
                        &packages,
                        &["--no-deps", &format!("compiler-rt{number}_linux-64={version}")],
                    )?;
                }
                write_compiler(&top, &packages, &programs.join("ldc2"))?;
            }
        }
        for program in ["ldc2", "dub", "valgrind"].into_iter().filter(|name| !programs.join(name).exists()) {
            symlink(new_toolchain().join(program), programs.join(program))?;
        }
        Ok(programs)
    }
}

/// Writes a `script` that runs NEW's LDC with a configuration that leads it to the compiler-rt in `packages`.
fn write_compiler(top: &Path, packages: &Path, script: &Path) -> Result<()> {
    let release = fs::read_dir(packages.join("lib/clang"))?.next().context("compiler-rt is missing")??.path();
    let (ldc, runtimes) = (new_toolchain().join("ldc2"), release.join("lib/linux"));
    let [libraries, imports] =
        ["../lib", "../include/d"].map(|folder| new_toolchain().join(folder).canonicalize());
    let (libraries, imports, configuration) = (libraries?, imports?, top.join("ldc2.conf"));
    let settings = format!(
        r#"default: {{
    switches = ["-defaultlib=phobos2-ldc,druntime-ldc"];
    post-switches = ["-I", {imports:?}];
    lib-dirs = [{libraries:?}, {runtimes:?}];
    rpath = {libraries:?};
}};
"#
    );
    fs::write(&configuration, settings)?;
    fs::write(script, format!("#!/bin/sh\nexec {ldc:?} -conf={configuration:?} \"$@\"\n"))?;
    Ok(fs::set_permissions(script, fs::Permissions::from_mode(0o755))?)
}
