//! `init --hook`: a pre-commit hook for plain git.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::InitOptions;
use crate::base::document::shown;
use crate::base::error::{Error, OnPath, Result};
use crate::base::exit::Exit;
use crate::base::git::Repository;
use crate::base::host::Host;
use crate::dlang::recipe;

/// Writes, checks or removes the hook, and says what came of it.
pub(super) fn apply(host: &Host, root: &Path, args: &InitOptions) -> Result<String> {
    let repository = Repository::around(host, root)?;
    let folder = repository.hooks_folder()?;
    let path = folder.join("pre-commit");
    let package = root.strip_prefix(&repository.top).unwrap_or(root);
    let is_shared = !folder.starts_with(&repository.top) && !folder.starts_with(repository.common_folder()?);
    let recipe = recipe::find(root).filter(|_| is_shared);
    let script = script(package, recipe.as_deref().and_then(|path| path.strip_prefix(&repository.top).ok()));

    let found = fs::symlink_metadata(&path).is_ok().then(|| fs::read_to_string(&path).unwrap_or_default());
    let name = shown(&path);
    let done = match found {
        None if args.remove => "nothing to remove",
        Some(text) if args.remove && text == script => {
            fs::remove_file(&path).on("remove", &path)?;
            "removed the hook"
        }
        Some(_) if args.remove => "left alone, as it is not the hook that `init` writes",
        Some(text) if text.lines().any(|line| runs(line, package)) => "already runs dub-sanitize",
        Some(_) => {
            let exit = if args.check { Exit::TestFailed } else { Exit::Usage };
            return Err(Error::new(exit, format!("{name} already exists, and is left alone"))
                .with_help(format!("add this line to it: {} || exit", command(package))));
        }
        None if args.check => {
            return Err(Error::new(Exit::TestFailed, format!("there is no {name}"))
                .with_help("run `dub-sanitize init --hook`"));
        }
        None => {
            fs::create_dir_all(&folder)
                .and_then(|()| File::options().write(true).create_new(true).mode(0o777).open(&path))
                .and_then(|mut file| file.write_all(script.as_bytes()))
                .on("write", &path)?;
            "added a hook that checks what each commit changes"
        }
    };
    Ok(format!("{name}: {done}"))
}

/// A hook in a folder that other repositories share acts only where it finds `only_with`.
fn script(package: &Path, only_with: Option<&Path>) -> String {
    let guard = only_with.map(|recipe| format!("test -f {} || exit 0\n", quoted(recipe))).unwrap_or_default();
    format!(
        "#!/bin/sh\n# `dub-sanitize init --remove --hook` deletes this file.\n{guard}exec {}\n",
        command(package)
    )
}

/// git runs a hook at the top of the working tree, from where `package` is counted.
fn command(package: &Path) -> String {
    let root = if package == Path::new("") { String::new() } else { format!(" --root={}", quoted(package)) };
    format!("dub-sanitize --changed --workspace{root}")
}

fn runs(line: &str, package: &Path) -> bool {
    let line = line.trim();
    line.strip_prefix("exec ").or(line.strip_suffix(" || exit")) == Some(&command(package))
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).expect("a path has no NUL").into_owned()
}
