//! Finds the library that a compiler links for a sanitizer: its own compiler-rt, or else the C compiler's.

use std::env;
use std::path::Path;

use crate::base::cache::{Key, Stamp};
use crate::base::error::Result;
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::dlang::toolchain::Compiler;

/// The files that decide which sanitizer a program built with `flags` gets. Empty if none links, which the
/// self-test then explains.
pub(super) fn stamps(host: &Host, compiler: &Compiler, flags: &[String]) -> Result<Vec<Stamp>> {
    let sanitize = flags.iter().find(|flag| flag.starts_with("-fsanitize="));
    let search_paths = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(Stamp::of_variable);
    let key = Key::of(("sanitizer library", compiler.identity, sanitize, &search_paths));
    let known = host.cache.get_value::<Vec<Stamp>>(key);
    if let Some(stamps) = known.filter(|stamps| stamps.iter().all(Stamp::is_current)) {
        return Ok(stamps);
    }

    let folder = host.new_folder("probe")?;
    write_file(&folder.join("probe.d"), "void main() {}")?;
    let link = compiler.command().in_folder(&folder).args(sanitize).args(["probe.d", "-v"]);
    let output = host.supervisor.capture(&link.arg(compiler.linker_flag("--trace")))?;
    if !output.status.success() {
        return Ok(vec![]);
    }
    let log = output.text();
    let mut stamps: Vec<_> = paths_in(&log).into_iter().map(Stamp::of).collect();
    // The loader may take a shared library from elsewhere than the linker did.
    let preferred = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let copies =
        env::split_paths(&preferred).flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    stamps.extend(copies.map(|file| file.path()).filter(|path| is_sanitizer(path)).map(Stamp::of));
    host.cache.put_value(key, &stamps);
    Ok(stamps)
}

/// The sanitizer libraries that a link's `log` names, and the folders in which LDC would find a compiler-rt.
fn paths_in(log: &str) -> Vec<&Path> {
    // An archive's member is named in parentheses after it.
    let whole_lines = log.lines().filter_map(|line| line.split('(').next()).map(Path::new);
    let libraries = whole_lines.filter(|path| path.is_absolute() && is_sanitizer(path));
    let folders = log.split_whitespace().filter_map(|word| word.strip_prefix("-L"));
    let mut paths: Vec<_> =
        libraries.chain(folders.filter(|it| it.contains("clang")).map(Path::new)).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn is_sanitizer(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["libasan", "libtsan", "libclang_rt.", "libldc_rt."].iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_names_its_sanitizer_and_where_another_would_be_found() {
        let log = "/usr/bin/cc probe.o -L/ldc/lib -L/ldc/lib/clang/19/lib/linux\nprobe.o\n/gcc 12/libasan.so\n\
                   /ldc/lib/libldc_rt.asan.a(asan_rtl.o)\n/ldc/lib/libldc_rt.asan.a(lsan_common.o)\n/lib/libc.so.6";
        let expected = ["/gcc 12/libasan.so", "/ldc/lib/clang/19/lib/linux", "/ldc/lib/libldc_rt.asan.a"];
        assert_eq!(paths_in(log), expected.map(Path::new));
    }
}
