//! One D compiler: what it is, and how it spells what we ask of it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use serde::{Deserialize, Serialize};

use crate::base::cache::{Key, Stamp};
use crate::base::error::{Error, Result};
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::base::platform::cpu;
use crate::base::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Family {
    Ldc,
    Gdc,
    Dmd,
}

impl Family {
    /// As recipes name it in `platform="..."`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ldc => "ldc",
            Self::Gdc => "gdc",
            Self::Dmd => "dmd",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Compiler {
    pub path: PathBuf,
    pub family: Family,
    /// Whose command line it takes: `ldmd2` is LDC with DMD's.
    pub dialect: Family,
    pub version: String,
    /// Changes when the compiler, its configuration or its linker does.
    pub identity: Key,
}

impl Compiler {
    pub(super) fn examine(host: &Host, path: PathBuf) -> Result<Self> {
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        let (files, name) =
            (files_that_define(&path, &real), real.file_name().unwrap_or_default().to_string_lossy());
        let ask = || Ok(host.supervisor.capture(&Command::new(&path).arg("--version"))?.text());
        // A script may stand for another compiler tomorrow and look the same.
        let mut magic = [0; 2];
        let is_script =
            File::open(&path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && &magic == b"#!";
        let unrecognised = |banner: &str| {
            Error::unavailable(format!("{} is not a working LDC, GDC or DMD", path.display()))
                .with_detail(banner)
                .with_help("name a D compiler with --compiler")
        };
        let identify = || {
            ask().and_then(|banner: String| {
                Ok((recognise(&banner, &name).ok_or_else(|| unrecognised(&banner))?, banner))
            })
        };
        let ((family, version), banner) = if is_script {
            identify()?
        } else {
            host.cache.remember(Key::of(("compiler", &files)), identify)?
        };
        let dialect = if name.contains("ldmd") { Family::Dmd } else { family };
        Ok(Self { path, family, dialect, version, identity: Key::of((files, banner)) })
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(&self.path).without_env("DFLAGS")
    }

    /// Picks the spelling for this compiler's family.
    pub(crate) fn choose<T>(&self, ldc: T, gdc: T, dmd: T) -> T {
        match self.family {
            Family::Ldc => ldc,
            Family::Gdc => gdc,
            Family::Dmd => dmd,
        }
    }

    pub(crate) fn version_flag(&self, identifier: &str) -> String {
        format!("{}={identifier}", self.choose("-d-version", "-fversion", "-version"))
    }

    /// Passes `flag` on to the linker.
    pub(crate) fn linker_flag(&self, flag: &str) -> String {
        format!("{}{flag}", self.choose("-L", "-Wl,", "-L"))
    }

    /// Like `linker_flag`, for a flag that holds a path, in which `-Wl` would take a comma for a separator.
    pub(crate) fn linker_argument(&self, flag: &str) -> Vec<String> {
        match self.family {
            Family::Gdc => vec!["-Xlinker".into(), flag.into()],
            _ => vec![self.linker_flag(flag)],
        }
    }

    /// Has the compiler write the names of the files that it reads into `list`.
    pub(crate) fn dependency_flags(&self, list: &Path) -> Vec<String> {
        match self.family {
            Family::Gdc => ["-MD", "-MP", "-MF", &list.to_string_lossy()].map(Into::into).into(),
            _ => vec![format!("-makedeps={}", list.display())],
        }
    }

    /// Fails for another processor than ours, and for another C library than glibc, on whose
    /// internals our runtime and the checkers rely.
    pub(crate) fn check_target(&self, host: &Host) -> Result<()> {
        let source = format!(
            "version (CRuntime_Musl) pragma(msg, `target: musl`);
             version ({}) {{}} else pragma(msg, `target: foreign`);",
            cpu::D_VERSION
        );
        let said = host.cache.remember(Key::of(("target", self.identity, &source)), || {
            Ok(self.analyse(host, &source, "-g")?.unwrap_or_default())
        })?;
        if said.contains("target: foreign") {
            return Err(Error::unavailable(format!("{self} does not build for {}, as this dub-sanitize needs", cpu::NAME))
                .with_help("install the dub-sanitize for the compiler's processor; there is one for x86-64 and one for arm64"));
        }
        if said.contains("target: musl") {
            return Err(Error::unavailable(format!("{self} builds for musl, which is not supported"))
                .with_help("run the checks on a system with glibc, such as a Debian container"));
        }
        Ok(())
    }

    pub(crate) fn output_flag(&self, path: &Path) -> String {
        format!("{}{}", self.choose("-of=", "-o", "-of="), path.display())
    }

    /// Whether an empty module compiles with `flag`.
    pub(crate) fn accepts(&self, host: &Host, flag: &str) -> Result<bool> {
        host.cache.remember(Key::of(("accepts", self.identity, flag)), || {
            Ok(self.analyse(host, "", flag)?.is_some())
        })
    }

    /// The source file of a druntime or Phobos module, such as `std.parallelism`.
    pub(crate) fn source_of(&self, host: &Host, module: &str) -> Result<Option<PathBuf>> {
        host.cache.remember(Key::of(("source", self.identity, module)), || {
            let log = self.analyse(host, &format!("import {module};"), "-v")?.unwrap_or_default();
            let path_in = |line: &str| {
                let rest = line.strip_prefix("import")?.trim_start().strip_prefix(module)?.trim_start();
                Some(PathBuf::from(rest.strip_prefix('(')?.strip_suffix(')')?))
            };
            Ok(log.lines().find_map(path_in))
        })
    }

    /// What the front end prints for `source`, if it accepts it.
    fn analyse(&self, host: &Host, source: &str, flag: &str) -> Result<Option<String>> {
        let folder = host.new_folder("probe")?;
        write_file(&folder.join("probe.d"), source)?;
        let command = self.command().in_folder(folder).args([
            self.choose("-o-", "-fsyntax-only", "-o-"),
            flag,
            "probe.d",
        ]);
        let output = host.supervisor.capture(&command)?;
        Ok(output.status.success().then(|| output.text()))
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.family.name().to_uppercase(), self.version)
    }
}

fn files_that_define(compiler: &Path, real: &Path) -> Vec<Stamp> {
    let home = env::home_dir().unwrap_or_default();
    let near = ["", "../etc", "../etc/ldc"].map(|folder| real.with_file_name(folder));
    let folders = [&near[..], &[home.join(".ldc"), home, "/etc".into(), "/etc/ldc".into()]].concat();
    let settings = folders.iter().flat_map(|folder| ["ldc2.conf", "dmd.conf"].map(|name| folder.join(name)));
    // Since LDC 1.42, `ldc2.conf` may be a folder of files.
    let settings = settings.flat_map(|path| {
        let mut parts: Vec<_> =
            path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        parts.sort();
        parts.into_iter().chain([path])
    });
    let linker = which::which(env::var_os("CC").unwrap_or("cc".into())).ok();
    // Only the files that exist are named, so that users with different homes agree on a compiler.
    [compiler.to_owned(), real.with_file_name("ldc2")]
        .into_iter()
        .chain(settings.filter(|path| path.exists()))
        .chain(linker)
        .map(Stamp::of)
        .collect()
}

/// Reads the first line of `--version`. GDC gives the name that it was called by, so its `file`'s own counts too.
fn recognise(banner: &str, file: &str) -> Option<(Family, String)> {
    let line = banner.lines().next()?;
    let (family, version) = if line.starts_with("LDC") {
        (Family::Ldc, line.split(['(', ')']).nth(1)?)
    } else if line.starts_with("DMD") {
        (Family::Dmd, line.rsplit_once(" v")?.1)
    } else if line.split(' ').next()?.contains("gdc") || file.contains("gdc") {
        (Family::Gdc, line.rsplit_once(") ")?.1.split(' ').next()?)
    } else {
        return None;
    };
    Some((family, version.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_are_known_by_their_banner_whatever_their_name() {
        let known = |banner| {
            recognise(banner, "compiler").map(|(family, version)| format!("{} {version}", family.name()))
        };
        assert_eq!(known("LDC - the LLVM D compiler (1.42.0):\n  based on DMD").unwrap(), "ldc 1.42.0");
        assert_eq!(known("x86_64-linux-gnu-gdc-12 (Debian 12.2.0-14) 12.2.0").unwrap(), "gdc 12.2.0");
        assert_eq!(known("gdc (GCC) 14.2.1 20240910").unwrap(), "gdc 14.2.1");
        assert_eq!(known("DMD64 D Compiler v2.113.0").unwrap(), "dmd 2.113.0");
        assert_eq!(known("gcc (Debian 12.2.0-14) 12.2.0"), None);
        assert_eq!(known(""), None);
    }
}
