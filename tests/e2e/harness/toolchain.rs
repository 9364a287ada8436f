//! The toolchains that the tests run on.

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub name: &'static str,
    /// Found on PATH.
    pub compiler: &'static str,
    /// Holds its dub, compiler and Valgrind.
    pub folder: PathBuf,
}

/// The one that `cargo xtask test --matrix` asks for, in place of all others.
fn from_matrix() -> Option<Toolchain> {
    let folder = std::env::var_os("E2E_TOOLCHAIN")?.into();
    Some(Toolchain { name: "MATRIX", compiler: "ldc2", folder })
}

/// LDC and dub from Debian, and the newer ones that `cargo xtask test` installs where it can.
pub fn toolchains() -> Vec<Toolchain> {
    if let Some(only) = from_matrix() {
        return vec![only];
    }
    let old = Toolchain { name: "OLD", compiler: "ldc2", folder: "/usr/bin".into() };
    let new = Toolchain {
        name: "NEW",
        compiler: "ldc2",
        folder: super::repository().join("target/toolchains/new/bin"),
    };
    let is_needed = cfg!(target_arch = "x86_64") && std::env::var_os("CI").is_some();
    assert!(new.folder.exists() || !is_needed, "CI needs the NEW toolchain");
    [old, new].into_iter().filter(|toolchain| toolchain.folder.exists()).collect()
}

/// For what does not depend on the toolchain.
pub fn newest() -> Toolchain {
    toolchains().pop().unwrap()
}

/// `toolchains`, and Debian's GDC.
pub fn every_compiler() -> Vec<Toolchain> {
    let gdc = Toolchain { name: "GDC", compiler: "gdc", folder: "/usr/bin".into() };
    toolchains().into_iter().chain(from_matrix().is_none().then_some(gdc)).collect()
}
