//! Descriptors, threads and child processes that a test leaves.

use crate::harness::{Package, every_compiler, newest};

const LEAVES: &str = r#"module cart;
import core.sys.posix.unistd, core.thread, std.concurrency, std.file, std.parallelism, std.process, std.random, std.socket, std.stdio;
void connect() { int[2] ends; pipe(ends); close(ends[1]); }
__gshared File log;
void idle() { auto t = new Thread({ auto held = File("dub.sdl"); Thread.sleep(1.hours); }); t.isDaemon = true; t.start(); }
@("pipes") unittest { foreach (_; 0 .. 20) connect(); } // => leak
@("file") unittest { log = File("dub.sdl"); } // => leak
@("thread") unittest { idle(); } // => leak
@("child") unittest { spawnProcess(["sleep", "60"]); } // => leak
@("unreaped") unittest { spawnProcess(["true"]); Thread.sleep(50.msecs); } // => leak
@("tidy") unittest { File("dub.sdl").readln(); dirEntries(".", SpanMode.shallow).front; execute(["true"]); new TcpSocket().close(); } // => passed
@("joined") unittest { foreach (_; 0 .. 5) new Thread({ File("dub.sdl").readln(); }).start().join(); } // => passed
@("ending") unittest { spawn({ ownerTid.send(1); }); receiveOnly!int; } // => passed
@("phobos") unittest { foreach (_; [1, 2, 3].parallel) {} cast(void) unpredictableSeed; } // => passed
@("closes ours") unittest { foreach (descriptor; 200 .. 210) close(descriptor); } // => passed
"#;

#[test]
fn each_kind_is_a_finding_on_request_and_tidy_tests_pass() {
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, LEAVES);
        package.report("dub-isolate --leftovers deny").exits(66).agrees_with_comments(&package);
    }
    let package = Package::library(&newest(), LEAVES).with("dub-sanitize.toml", "leftovers = \"deny\"\n");
    let report = package.report("dub-sanitize thread").exits(66).agrees_with_comments(&package);
    let told = |id| {
        Vec::from_iter(report.test(id).findings.iter().map(|it| format!("{} {}", it["line"], it["message"])))
    };
    assert_eq!(told("cart:6"), [r#"3 "20 descriptors left open (pipe)""#]);
    assert_eq!(told("cart:8"), [r#"5 "1 thread left running""#]);
    assert_eq!(told("cart:9"), [r#"9 "1 child process not waited for (`sleep 60`, still running)""#]);
}

#[test]
fn by_default_they_are_a_note_that_a_suppression_or_an_option_silences() {
    let package = Package::library(&newest(), LEAVES);
    let note = "20 descriptors left open (pipe), from cart.connect at source/cart.d:3";
    let report = package.report("dub-isolate pipes file").exits(0);
    assert!(report.json["tests"][0]["leftovers"][0]["kind"] == "descriptor leak", "{}", report.ran);
    report.ran.says(note).says("dub.sdl");
    package.run("dub-isolate pipes --leftovers ignore").exits(0).does_not_say("left open");
    package.run("dub-isolate pipes --leftovers deny --accept").exits(0);
    package.run("dub-isolate pipes file").exits(0).does_not_say(note).says("dub.sdl");
}
