//! The release archives, laid out so that each unpacks into a prefix such as `/usr/local`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Command, CommandFactory, ValueEnum};
use clap_complete::Shell;
use dub_sanitize::{DubIsolate, DubSancaps, DubSanitize, DubValgrind};

use crate::cross::Processor;
use crate::{copy_folder, repository};

pub fn run(only: Option<Processor>) -> Result<()> {
    for &processor in Processor::value_variants().iter().filter(|&&it| only.is_none_or(|only| only == it)) {
        processor.cargo("build")?.run()?;
        let archive = pack(processor, &processor.output_folder(), &repository().join("target/dist"))?;
        println!("{}", archive.display());
    }
    Ok(())
}

/// Packs the programs in `binaries` into an archive in `folder`, and writes its checksum beside it.
pub fn pack(processor: Processor, binaries: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("dub-sanitize-{}-{}-linux", env!("CARGO_PKG_VERSION"), processor.name());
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
    let file = format!("{name}.tar.gz");
    let archive = folder.join(&file);
    duct::cmd!(
        "tar",
        "--owner=0",
        "--group=0",
        "--mode=u=rwX,go=rX",
        "-czf",
        &archive,
        "-C",
        staging.path(),
        name
    )
    .run()?;
    duct::cmd!("sha256sum", &file).dir(folder).stdout_path(folder.join(format!("{file}.sha256"))).run()?;
    Ok(archive)
}

pub fn commands() -> [Command; 4] {
    [DubSanitize::command(), DubValgrind::command(), DubIsolate::command(), DubSancaps::command()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_has_each_program_with_its_man_page_and_completions() {
        let folder = tempfile::tempdir().unwrap();
        commands().iter().for_each(|command| fs::write(folder.path().join(command.get_name()), "").unwrap());
        let archive = pack(Processor::Aarch64, folder.path(), folder.path()).unwrap();
        let check =
            duct::cmd!("sha256sum", "--check", archive.with_extension("gz.sha256")).dir(folder.path());
        assert!(check.read().unwrap().ends_with("-aarch64-linux.tar.gz: OK"));
        let listing = duct::cmd!("tar", "-tf", archive).read().unwrap();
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
