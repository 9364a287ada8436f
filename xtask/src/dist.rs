//! The release archive, laid out so that it unpacks into a prefix such as `/usr/local`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use dub_sanitize::{DubIsolate, DubSancaps, DubSanitize, DubValgrind};

use crate::{cargo, copy_folder, repository};

pub fn run() -> Result<()> {
    cargo("build --release").run()?;
    let target = repository().join("target");
    println!("{}", pack(&target.join("release"), &target.join("dist"))?.display());
    Ok(())
}

/// Packs the programs in `binaries` into an archive in `folder`.
fn pack(binaries: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!(
        "dub-sanitize-{}-{}-{}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH,
        std::env::consts::OS
    );
    let staging = tempfile::tempdir()?;
    let place = |path: &str| {
        let place = staging.path().join(&name).join(path);
        fs::create_dir_all(&place).map(|()| place)
    };
    let completions = [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ];
    for mut command in commands() {
        let program = command.get_name().to_owned();
        fs::copy(binaries.join(&program), place("bin")?.join(&program))?;
        clap_mangen::generate_to(command.clone(), place("share/man/man1")?)?;
        for (shell, path) in completions {
            clap_complete::generate_to(shell, &mut command, &program, place(&format!("share/{path}"))?)?;
        }
    }
    copy_folder(&repository().join("docs"), &place("share/doc/dub-sanitize/docs")?)?;
    for page in ["README.md", "CHANGELOG.md"] {
        fs::copy(repository().join(page), place("share/doc/dub-sanitize")?.join(page))?;
    }
    fs::create_dir_all(folder)?;
    let archive = folder.join(format!("{name}.tar.gz"));
    duct::cmd!("tar", "--owner=0", "--group=0", "-czf", &archive, "-C", staging.path(), name).run()?;
    Ok(archive)
}

fn commands() -> [Command; 4] {
    [DubSanitize::command(), DubValgrind::command(), DubIsolate::command(), DubSancaps::command()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_has_each_program_with_its_man_page_and_completions() {
        let folder = tempfile::tempdir().unwrap();
        commands().iter().for_each(|command| fs::write(folder.path().join(command.get_name()), "").unwrap());
        let listing = duct::cmd!("tar", "-tf", pack(folder.path(), folder.path()).unwrap()).read().unwrap();
        for command in commands() {
            let name = command.get_name();
            for file in [
                format!("bin/{name}"),
                format!("man1/{name}.1"),
                format!("/{name}.bash"),
                format!("/_{name}"),
                format!("/{name}.fish"),
            ] {
                assert!(listing.lines().any(|line| line.ends_with(&file)), "{file}");
            }
            assert!(command.get_after_help().unwrap().to_string().starts_with("Examples:"));
            command.debug_assert();
        }
    }
}
