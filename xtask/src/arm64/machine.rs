//! A Debian 13 machine under QEMU, with no network. Its disk is made once and kept, and the cache with it.
//!
//! Debian 12 would not do: on arm64 each leak scan of its libasan takes half a minute here.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::cmd;

use crate::repository;
use crate::setup::install;

const PACKAGES: &str = "base-files,bash,busybox-static,coreutils,dash,dub,findutils,g++,gdb,gdc,git,grep,gzip,ldc,\
                        libc-bin,libc6-dbg,linux-image-cloud-arm64,make,procps,sed,tar,util-linux,valgrind";

const DISK: &str = "system.img";

/// The machine's first process. It unpacks `/payload.tar`, and runs the script from there.
const INIT: &str = include_str!("init.sh");

/// How `INIT` says that the script has passed.
const PASSED: &str = "machine: exit 0";

/// Copies `files` to the same paths in the machine, and runs `script` there in an empty folder, as a user who is not
/// root. Returns whether it passed.
pub fn run(script: &str, files: &[PathBuf], kernel: Option<&Path>) -> Result<bool> {
    install(&["mmdebstrap", "e2fsprogs", "qemu-system-arm"])?;
    let folder = repository().join("target/arm64");
    fs::create_dir_all(&folder)?;
    let (system, debians_kernel) = (folder.join(DISK), folder.join("kernel"));
    let (recipe, made_from) = ([PACKAGES, INIT].concat(), folder.join("recipe"));
    if !system.exists() || fs::read_to_string(&made_from).ok().as_ref() != Some(&recipe) {
        make_system(&system, &debians_kernel)?;
        fs::write(made_from, recipe)?;
    }
    deliver(script, files, &system)?;

    let cores = std::thread::available_parallelism()?.get().min(8);
    let board = format!(
        "-M virt -cpu cortex-a72 -smp {cores} -m {}G -nic none -display none -monitor none -serial stdio -no-reboot \
         -drive file={DISK},format=raw,if=none,id=disk -device nvme,serial=disk,drive=disk",
        2 + cores
    );
    let kernel = kernel.unwrap_or(&debians_kernel).canonicalize().context("cannot find the kernel")?;
    let boot = "root=/dev/nvme0n1 rootwait rw init=/init panic=-1 quiet mitigations=off";
    let arguments = board.split(' ').chain(["-append", boot, "-kernel"]).map(Path::new).chain([&*kernel]);
    let console = cmd("qemu-system-aarch64", arguments).dir(&folder).stdin_null().reader()?;
    let mut passed = false;
    for line in BufReader::new(console).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        passed |= line == PASSED;
        println!("{line}");
    }
    Ok(passed)
}

/// The packages are only unpacked, since their scripts could not run here. So this does what little they would do.
fn make_system(disk: &Path, kernel: &Path) -> Result<()> {
    let tree = tempfile::tempdir_in(disk.with_file_name(""))?;
    let at = |path: &str| tree.path().join(path);
    let include = format!("--include={PACKAGES}");
    cmd!("mmdebstrap", "--arch=arm64", "--variant=extract", "--skip=output/dev", include, "trixie", "-")
        .pipe(cmd!("tar", "-x", "-C", tree.path()))
        .run()?;
    symlink("gcc", at("usr/bin/cc"))?;
    symlink("g++", at("usr/bin/c++"))?;
    fs::write(at("etc/passwd"), "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n")?;
    fs::write(at("etc/group"), "root:x:0:\nuser:x:1000:\n")?;
    fs::write(at("init"), INIT)?;
    fs::set_permissions(at("init"), Permissions::from_mode(0o755))?;

    let mut boot = fs::read_dir(at("boot"))?.flatten();
    let image = boot.find(|file| file.file_name().to_string_lossy().starts_with("vmlinuz"));
    fs::copy(image.context("Debian's package has no kernel")?.path(), kernel)?;
    File::create(disk)?.set_len(16 << 30)?;
    cmd!("/sbin/mke2fs", "-q", "-t", "ext4", "-d", tree.path(), disk).run()?;
    Ok(())
}

/// Puts `/payload.tar` on the disk.
fn deliver(script: &str, files: &[PathBuf], disk: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("script"), script)?;
    let list: String = files.iter().map(|file| format!("{}\n", file.display())).collect();
    fs::write(folder.path().join("files"), list)?;
    let from_root = files.iter().map(|file| file.strip_prefix("/").unwrap_or(file));
    let start = ["-cf", "payload.tar", "script", "files", "-C", "/"].map(Path::new);
    cmd("tar", start.into_iter().chain(from_root)).dir(folder.path()).run()?;

    // The last run may have been interrupted. A code of 1 means that the disk has been mended.
    let check = cmd!("/sbin/e2fsck", "-p", disk).stdout_null().unchecked().run()?;
    ensure!(matches!(check.status.code(), Some(0 | 1)), "{} is damaged; delete it", disk.display());
    let requests = "rm payload.tar\nwrite payload.tar payload.tar\n";
    let write = cmd!("/sbin/debugfs", "-w", "-f", "-", disk).dir(folder.path()).stdin_bytes(requests);
    write.stdout_null().stderr_null().run()?;
    Ok(())
}
