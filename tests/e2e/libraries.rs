//! Code that is not the package's own D: Phobos, and the C and C++ that a recipe compiles.

use crate::harness::{Package, every_compiler, examples, newest, toolchains};

const IN_PHOBOS: &str = r#"module cart;
import core.stdc.stdlib, core.thread, std.ascii, std.bigint, std.outbuffer, std.path, std.random, std.stdio, std.uri, std.uuid;
string freed() { auto p = cast(char*) malloc(90); p[0 .. 90] = '7'; free(p); return cast(string) p[60 .. 90]; }
void both(void delegate() f) { auto t = new Thread(f).start(); Thread.sleep(30.msecs); f(); t.join(); }
unittest { cast(void) encodeComponent(freed); }
unittest { cast(void) buildNormalizedPath(freed, "a"); }
unittest { auto buffer = new OutBuffer; buffer.reserve(99); both({ buffer.write(cast(ubyte) 1); }); }
unittest { both({ cast(void) randomUUID; cast(void) (BigInt(7) ^^ 99); }); }
unittest { int[string] table; table[freed] = 1; }
unittest { foreach_reverse (i, dchar c; freed) {} }
unittest { import std.zlib; cast(void) compress(freed); }
unittest { both({ cast(void) unpredictableSeed; File("dub.sdl").readln(); }); }
unittest { assert(!(cast(Duration*) freed.ptr).isNegative); }
unittest { assert(freed > "7"); }
"#;

#[test]
fn a_defect_inside_phobos_is_found_and_placed_in_the_users_code() {
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, IN_PHOBOS);
        let wanted = [
            "cart:5 memory",
            "cart:6 memory",
            "cart:7 passed",
            "cart:8 passed",
            "cart:9 memory",
            "cart:10 memory",
            "cart:11 memory",
            "cart:12 passed",
            "cart:13 memory",
            "cart:14 memory",
        ];
        let report = package.report("dub-sanitize address").exits(66).gives(&wanted);
        assert_eq!(report.json["tests"][0]["findings"][0]["line"], 5);
        report.ran.does_not_say("inside Phobos");
        let report = package.report("dub-sanitize thread cart:7 cart:8").exits(66);
        report.gives(&["cart:7 race", "cart:8 passed"]).ran.does_not_say("inside Phobos");
    }
}

#[test]
fn allocators_unterminated_strings_and_thread_local_variables_are_checked() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "unseen");
        let report = package.report("dub-sanitize address").exits(66).agrees_with_comments(&package);
        report.ran.does_not_say("std.experimental.allocator`");
    }
}

#[test]
fn the_manuals_own_allocator_is_checked_and_builds_without_us() {
    let example = examples("memory", "d").into_iter().find(|code| code.contains("struct Arena")).unwrap();
    let tests = "
unittest { auto arena = Arena(256); arena.allocate(8).ptr[8] = 1; } // => memory
unittest { auto arena = Arena(256); auto stale = arena.allocate(8); arena.reset(); stale[0] = 1; } // => memory
unittest { auto arena = Arena(256); foreach (size; 1 .. 99) { arena.allocate(size)[] = 1; arena.reset(); } } // => passed
";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, &format!("module cart;\n{example}{tests}"));
        package.report("dub-sanitize address").exits(66).agrees_with_comments(&package);
        package.run("dub test").exits(0);
    }
}

const CALLS_C: &str = "module cart;
import core.stdc.stdlib;
extern (C) void fill(void*, int);
unittest { auto p = malloc(4); fill(p, 5); free(p); }
unittest { auto p = malloc(4); fill(p, 4); free(p); }
";

const FILL: &str = "void fill(volatile char *p, int n) { for (int i = 0; i < n; i++) p[i] = 1; }\n";

#[test]
fn c_that_a_command_compiles_is_checked_and_its_object_stays_plain() {
    for toolchain in every_compiler() {
        let recipe = "name \"shop\"\npreBuildCommands \"$${CC:-cc} -O2 -c fill.c\"\nsourceFiles \"fill.o\"\n";
        let package = Package::library(&toolchain, CALLS_C).with("dub.sdl", recipe).with("fill.c", FILL);
        package.run("cc -O2 -c fill.c -o plain.o").exits(0);
        let report =
            package.report("dub-sanitize address").exits(66).gives(&["cart:4 memory", "cart:5 passed"]);
        assert_eq!(report.json["tests"][0]["findings"][0]["file"], "fill.c");
        report.ran.does_not_say("accesses made by");
        package.run("cmp fill.o plain.o").exits(0);
        package.write("fill.c", FILL.replace("i < n", "i < 4"));
        package.run("dub-sanitize address").exits(0);
    }
}

#[test]
fn a_cpp_library_that_make_has_already_built_is_checked() {
    let makefile = "libfill.a: fill.o\n\tar rcs $@ $^\nfill.o: fill.cc\n\tg++ -pipe -MMD -c $< -o $@\n";
    let recipe =
        "name \"shop\"\npreBuildCommands \"make -s -C native\"\nlflags \"-Lnative\"\nlibs \"fill\"\n";
    let package = Package::library(&newest(), CALLS_C)
        .with("dub.sdl", recipe)
        .with("native/Makefile", makefile)
        .with("native/fill.cc", format!("extern \"C\" {FILL}"));
    package.run("sh -c 'make -C native && cp native/fill.o plain.o'").exits(0);
    package.report("dub-sanitize address").exits(66).gives(&["cart:4 memory", "cart:5 passed"]);
    package
        .run("sh -c 'cmp native/fill.o plain.o && make -q -C native && ! nm native/libfill.a | grep asan'")
        .exits(0);
    // With its twin in the cache, nothing is compiled again.
    package.run("sh -c 'touch mark && dub-sanitize address; test mark -nt native/fill.o'").exits(0);
}

#[test]
fn an_object_that_no_command_compiles_is_named_and_keeps_its_time() {
    let recipe = "name \"shop\"\npreBuildCommands \"true\"\nsourceFiles \"fill.o\"\n";
    let package = Package::library(&newest(), CALLS_C).with("dub.sdl", recipe).with("fill.c", FILL);
    package.run("sh -c 'cc -c fill.c -O1 && touch -d 2020-01-01 fill.o'").exits(0);
    package.run("dub-sanitize address").exits(0).says("unchecked: accesses made by fill.o");
    package.run("date -r fill.o +%F").exits(0).says("2020-01-01");
}

#[test]
fn a_copy_of_the_binary_that_a_test_starts_is_checked_whatever_its_environment() {
    let source = r#"module cart;
import core.stdc.stdlib, std.file, std.process;
__gshared int sink;
shared static this() { if (auto role = environment.get("ROLE")) { auto p = cast(int*) calloc(1, 4); if (role == "bad") free(p); sink = *p; if (role != "bad") free(p); exit(0); } }
@("good") unittest { assert(execute([thisExePath, "a b", ""], ["ROLE": "good"]).status == 0); }
@("bad") unittest { execute([thisExePath], ["ROLE": "bad"]); }
@("good, cleared") unittest { assert(execute([thisExePath], ["ROLE": "good"], Config.newEnv).status == 0); }
@("cleared") unittest { execute([thisExePath], ["ROLE": "bad"], Config.newEnv); }
"#;
    let package = Package::library(&newest(), source);
    let wanted = ["cart:5 passed", "cart:6 memory", "cart:7 passed", "cart:8 memory"];
    let report = package.report("dub-valgrind memcheck").exits(99).gives(&wanted);
    assert_eq!(report.test("cart:8").findings[0]["line"], 4);
    package.report("dub-sanitize address").exits(66).gives(&wanted);
}
