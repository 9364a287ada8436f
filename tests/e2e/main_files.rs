//! The tests in a program's main file, which `dub test` leaves out, and mains that are not D's.

use crate::harness::{Package, every_compiler, toolchains};
use crate::shapes::{compare, package};

#[test]
fn an_executable_also_runs_the_tests_in_its_main_file() {
    let mains = ["void main() { assert(false); }", "version (unittest) {} else void main() {}"];
    let recipes = [
        "",
        "targetType \"executable\"",
        "configuration \"app\" {\ntargetType \"executable\"\n}\nconfiguration \"lib\" {\nexcludedSourceFiles \"source/app.d\"\n}",
    ];
    for toolchain in toolchains() {
        for (recipe, main) in recipes.iter().zip(mains.iter().cycle()) {
            let package = package(&toolchain, recipe).with("source/app.d", format!("import cart; {main}\n"));
            compare(&package, "", "", 2);
            package.write("source/app.d", format!("import cart; {main}\nunittest {{ assert(false); }}\n"));
            package.report("dub-isolate").exits(1).gives(&["app:2 failed", "cart:3 passed", "cart:4 passed"]);
        }
    }
}

#[test]
fn a_programs_main_never_runs_in_place_of_its_tests() {
    let mains = [
        "extern (C) int main() { return 3; }",
        "extern (C) __gshared string[] rt_options = [`testmode=run-main`]; int main() { return 3; }",
    ];
    for toolchain in every_compiler() {
        for main in mains {
            let package = package(&toolchain, "").with("source/app.d", format!("{main}\nunittest {{}}\n"));
            package.report("dub-isolate").exits(0).gives(&["app:2 passed", "cart:3 passed", "cart:4 passed"]);
        }
    }
}

#[test]
fn a_c_main_is_checked_though_it_never_calls_druntimes_runner() {
    let main = |body| format!("import core.runtime, core.stdc.stdlib;\nextern (C) int main() {{ {body} }}\n");
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain)
            .with("dub.sdl", "name \"shop\"\nconfiguration \"unittest\" {\ntargetType \"executable\"\n}\n")
            .with("source/app.d", main("rt_init(); auto a = new int[3]; rt_term(); return 7;"));
        package.run("dub-sanitize address --run").exits(7);
        package.report("dub-isolate").exits(1).gives(&["shop:main failed"]);
        package.write("source/app.d", main("auto p = cast(int*) malloc(4); free(p); return *p;"));
        package.report("dub-sanitize address").exits(66).gives(&["shop:main memory"]);
    }
}

#[test]
fn a_main_files_tests_run_once_whichever_configuration_comes_first() {
    let program = |more| {
        format!(
            "configuration \"lib\" {{\n}}\nconfiguration \"cli\" {{\ntargetType \"executable\"\n{more}\n}}"
        )
    };
    let source = "version (unittest) {} else void main() {}\nunittest {}\n";
    for toolchain in toolchains() {
        // The second file is part of the library too.
        for (more, file) in [("mainSourceFile \"$PACKAGE_DIR/cli/app.d\"", "cli/app.d"), ("", "source/app.d")]
        {
            let package = package(&toolchain, &program(more)).with(file, source);
            package.report("dub-isolate").exits(0).gives(&["app:2 passed", "cart:3 passed", "cart:4 passed"]);
            package.report("dub-isolate --config lib cart:3").exits(0).gives(&["cart:3 passed"]);
        }
    }
}

#[test]
fn a_main_files_constructor_stays_out_of_the_other_tests() {
    for toolchain in toolchains() {
        let package = package(&toolchain, "")
            .with("source/cart.d", "__gshared bool open;\nunittest { assert(!open); }\n")
            .with("source/app.d", "import cart; void main() {}\nshared static this() { open = true; }\nunittest { assert(open); }\n");
        package.report("dub-isolate -b unittest-cov").exits(0).gives(&["app:3 passed", "cart:2 passed"]);
        assert!(package.read("source-cart.lst").contains("100% covered"));
    }
}

#[test]
fn a_main_files_tests_run_beside_a_unittest_configuration_or_fail_the_build() {
    let recipe = "configuration \"app\" {\ntargetType \"executable\"\n}\n\
                  configuration \"unittest\" {\ntargetType \"executable\"\nexcludedSourceFiles \"source/app.d\"\n\
                  mainSourceFile \"tests/all.d\"\nversions \"Mocks\"\n}";
    for toolchain in toolchains() {
        let package = package(&toolchain, recipe)
            .with("tests/all.d", "void main() {}\n")
            .with("source/app.d", "void main() {}\nunittest { assert(false); }\n");
        package.report("dub-isolate").exits(1).gives(&["app:2 failed", "cart:3 passed", "cart:4 passed"]);
        package.write("source/cart.d", "version (Mocks) enum mock = 1;\nunittest { assert(mock); }\n");
        package.report("dub-isolate").exits(1).gives(&["app:2 failed", "cart:2 passed"]);
        package.write("source/app.d", "void main() {}\nunittest { misspelt(); }\n");
        package.run("dub-isolate").exits(3).says("misspelt");
        // dub generates the `main` of a configuration that is a library.
        package.write(
            "dub.sdl",
            package
                .read("dub.sdl")
                .replace("targetType \"executable\"\nexcl", "excl")
                .replace("mainSourceFile \"tests/all.d\"\n", ""),
        );
        package.run("dub-isolate").exits(3).says("misspelt");
        package.write("source/app.d", "void main() {}\nunittest {}\n");
        package.report("dub-isolate").exits(0).gives(&["app:2 passed", "cart:2 passed"]);
    }
}
