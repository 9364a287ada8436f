//! `--run` on a program that ends only when it is stopped.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::harness::{Package, Toolchain, eventually, every_compiler, newest};

const SERVER: &str = "import core.stdc.stdlib, core.sys.posix.signal, core.thread, std.stdio;
__gshared int hits;
__gshared void* kept;
shared bool stopping;
extern (C) void onStop(int) nothrow @nogc { stopping = true; }
void request() { cast(void) malloc(100); }
void main(string[] arguments)
{
    const mode = arguments[1];
    kept = malloc(200); if (arguments.length > 2) return;
    if (mode == `handles`) signal(SIGTERM, &onStop);
    if (mode == `races`) new Thread({ for (;;) { hits++; Thread.sleep(10.msecs); } }).start();
    if (mode == `forks`) stopOwnChild();
    for (int round; !stopping; round++)
    {
        hits++;
        if (mode == `leaks` || mode == `handles`) request();
        if (round == 5) stderr.writeln(`ready`, `!`);
        free(malloc(new int[64].length));
        Thread.sleep(10.msecs);
    }
}
void stopOwnChild()
{
    import core.sys.posix.sys.wait, core.sys.posix.unistd;
    int child = fork(), status;
    while (!child) pause();
    kill(child, SIGTERM);
    assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}
";

fn server(toolchain: &Toolchain) -> Package {
    Package::empty(toolchain)
        .with("dub.sdl", "name \"shop\"\ntargetType \"executable\"\n")
        .with("source/app.d", SERVER)
}

/// Has `line` build with no time limit, since a cold cache takes long to fill.
fn build(package: &Package, line: &str) {
    package.run(&format!("{line} quit")).exits(0);
}

/// Stops `line` once it has printed `awaited`, by SIGTERM to its whole group or SIGINT to just our process.
/// Returns its exit code and output.
fn stop(package: &Package, line: &str, awaited: &str, signal: Signal) -> (Option<i32>, String) {
    build(package, line);
    let mut command = package.command(line);
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.stderr(File::create(package.root.join("log")).unwrap()).spawn().unwrap();
    eventually(|| package.read("log").contains(awaited) || child.try_wait().unwrap().is_some());
    let send = if signal == Signal::TERM { kill_process_group } else { kill_process };
    let _ = send(Pid::from_child(&child), signal);
    let (code, log) = (child.wait().unwrap().code(), package.read("log"));
    assert!(!log.contains("CRASH"), "{log}");
    (code, log)
}

#[test]
fn a_race_is_drawn_while_the_server_runs_and_only_once() {
    let (code, log) = stop(&server(&newest()), "dub-sanitize thread --run -- races", "app.d:12", Signal::INT);
    assert_eq!((code, log.matches("× data race").count()), (Some(66), 1), "{log}");
}

#[test]
fn stopping_a_server_looks_for_leaks_first() {
    for toolchain in every_compiler() {
        let package = server(&toolchain);
        for (mode, signal, exit) in [
            ("leaks", Signal::INT, 66),
            ("leaks", Signal::TERM, 66),
            ("handles", Signal::TERM, 66),
            ("clean", Signal::INT, 130),
            ("forks", Signal::TERM, 143),
        ] {
            let (code, log) =
                stop(&package, &format!("dub-sanitize address --run -- {mode}"), "ready!", signal);
            assert_eq!((code, log.contains("app.d:6")), (Some(exit), exit == 66), "{mode}: {log}");
            assert!(!log.contains("app.d:10"), "{log}");
        }
    }
}

#[test]
fn memcheck_looks_for_a_servers_leaks_too() {
    let package = server(&newest());
    for (mode, exit) in [("leaks", 99), ("clean", 130)] {
        let (code, log) = stop(&package, &format!("dub-valgrind --run -- {mode}"), "ready!", Signal::INT);
        assert_eq!(code, Some(exit), "{log}");
    }
}

#[test]
fn ctrl_c_on_a_terminal_ends_the_whole_command() {
    let package = server(&newest());
    build(&package, "dub-sanitize address --run -- leaks");
    let mut command = package.command("script -qefc 'exec dub-sanitize --run -- leaks' log");
    package.write("log", "");
    let mut script = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    eventually(|| package.read("log").contains("ready!"));
    script.stdin.as_ref().unwrap().write_all(b"\x03").unwrap();
    eventually(|| script.try_wait().unwrap().is_some());
    let (code, log) = (script.wait().unwrap().code(), package.read("log"));
    assert!(code == Some(66) && log.contains("leaked") && !log.contains("thread:"), "{code:?} {log}");
}
