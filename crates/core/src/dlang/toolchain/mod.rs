//! Finds dub and a D compiler.

mod compiler;
mod dub;

use std::env;
use std::path::{Path, PathBuf};

pub(crate) use compiler::{Compiler, Family};
pub(crate) use dub::Dub;

use crate::base::error::{Error, Result};
use crate::base::host::Host;

/// The compilers to choose from, best first: the one that the user named, or else those that are installed.
/// Each is examined only when it is asked for.
pub(crate) fn compilers<'a>(
    host: &'a Host,
    named: Option<&Path>,
    dub: Option<&Dub>,
    root: &Path,
) -> Result<impl Iterator<Item = Result<Compiler>> + use<'a>> {
    let from_env = || env::var_os("DC").filter(|name| !name.is_empty()).map(PathBuf::from);
    let named = named.map(Path::to_owned).or_else(from_env).or_else(|| dub?.default_compiler(root));
    // dub prefers a compiler in its own folder, so that one download is one toolchain.
    let beside_dub = dub.and_then(|dub| dub.path.parent()).map(Path::to_owned);
    let on_path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let folders: Vec<PathBuf> = on_path.into_iter().chain(beside_dub.clone()).collect();
    let paths = match named {
        Some(name) => vec![find(&name, &folders).ok_or_else(|| {
            Error::unavailable(format!("cannot find the compiler {}", name.display()))
                .with_help("check --compiler, the DC variable and dub's defaultCompiler setting")
        })?],
        None => installed(
            &beside_dub
                .filter(|_| dub.is_some_and(|dub| dub.named))
                .into_iter()
                .chain(folders)
                .collect::<Vec<_>>(),
        ),
    };
    if paths.is_empty() {
        return Err(Error::unavailable("no D compiler is on PATH")
            .with_help("install LDC (on Debian: apt install ldc), or name a compiler with --compiler"));
    }
    Ok(paths.into_iter().map(move |path| Compiler::examine(host, path)))
}

fn installed(folders: &[PathBuf]) -> Vec<PathBuf> {
    const NAMES: [&str; 4] = ["ldc2", "dmd", "gdc", "ldmd2"];
    let plain: Vec<_> = NAMES.iter().filter_map(|name| find(Path::new(name), folders)).collect();
    if !plain.is_empty() {
        return plain;
    }
    // Names such as `gdc-12`.
    let is_versioned = |path: &PathBuf| {
        let parts = path.file_name().and_then(|name| name.to_str()?.split_once('-'));
        parts.is_some_and(|(name, version)| {
            NAMES.contains(&name) && version.starts_with(|c: char| c.is_ascii_digit())
        })
    };
    let files = folders.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    files.filter(is_versioned).collect()
}

fn find(name: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    which::which_in(name, env::join_paths(folders).ok(), env::current_dir().unwrap_or_default()).ok()
}
