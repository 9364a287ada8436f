//! Builds static binaries for either processor, on either. They run on any Linux, however old its C library.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use duct::{Expression, cmd};

use crate::setup::install;
use crate::{cargo, repository};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Processor {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

impl Processor {
    /// As `uname -m` prints it.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// Where `cargo` leaves the binaries.
    pub fn output_folder(self) -> PathBuf {
        target_folder().join(self.triple()).join("release")
    }

    /// A cargo command for an optimised build. Installs what that needs first.
    pub fn cargo(self, arguments: &str) -> Result<Expression> {
        let triple = self.triple();
        let setting = |name| format!("CARGO_TARGET_{}_{name}", triple.to_uppercase().replace('-', "_"));
        let command = cargo(&format!("{arguments} --release --locked --target {triple}"))
            .before_spawn(|command| {
                command.arg("--target-dir").arg(target_folder());
                Ok(())
            })
            // It would take the place of the target's flags.
            .env_remove("RUSTFLAGS")
            .env(setting("RUSTFLAGS"), "-C target-feature=+crt-static");
        if self.name() == std::env::consts::ARCH {
            return Ok(command);
        }
        install(&match self {
            Self::X86_64 => ["gcc-x86-64-linux-gnu", "libc6-dev-amd64-cross"],
            Self::Aarch64 => ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
        })?;
        let library = cmd!("rustc", "--print", "target-libdir", "--target", &triple).read()?;
        if !Path::new(&library).exists() {
            let add = cmd!("rustup", "target", "add", &triple).run();
            add.with_context(|| format!("rustup cannot add Rust's library for {triple}"))?;
        }
        Ok(command.env(setting("LINKER"), format!("{}-linux-gnu-gcc", self.name())))
    }

    fn triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.name())
    }
}

fn target_folder() -> PathBuf {
    repository().join("target/cross")
}
