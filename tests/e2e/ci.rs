//! Makefiles, the CI matrix, and the reports that CI reads.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Package, examples, newest, repository};

/// One test of each outcome. The second's name and output try to pass for markup and commands.
const MIXED: &str = r#"import core.stdc.stdio, core.stdc.stdlib;
unittest {}
@("a\x1b[2J<b>&]]>\"\n::error::name %0A") unittest {
    printf("\x1b]0;title\x07]]></system-out>\x01\xff\n::error::output\n");
    assert(false, "{0} [a](b)\r::warning::message\x1b[0m");
}
unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }
unittest { abort(); }
enum noSanitize; @noSanitize unittest {}
"#;

/// A file in a crate that cargo has fetched.
fn from_crate(name: &str, file: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(["metadata", "--format-version=1", "--locked"])
        .current_dir(repository())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
    PathBuf::from(package["manifest_path"].as_str().unwrap()).with_file_name(file)
}

/// Validates `junit.xml` and `findings.sarif`, and returns the latter's run.
fn validated(package: &Package) -> Value {
    let [junit, sarif] =
        [from_crate("junit-report", "tests/JUnit.xsd"), from_crate("serde-sarif", "src/schema.json")];
    package.run(&format!("xmllint --noout --schema {junit:?} junit.xml")).exits(0);
    package.run(&format!("/usr/bin/python3 -m jsonschema --instance findings.sarif {sarif:?}")).exits(0);
    serde_json::from_str::<Value>(&package.read("findings.sarif")).unwrap()["runs"][0].take()
}

fn xpath(package: &Package, file: &str, query: &str) -> String {
    package.run(&format!("xmllint --xpath '{query}' {file}")).exits(0).stdout.trim().to_owned()
}

#[test]
fn the_reports_are_valid_and_what_a_test_says_stays_text() {
    let package = Package::library(&newest(), MIXED).committed_in("..");
    let ran = package
        .run("GITHUB_ACTIONS=true dub-sanitize address --junit junit.xml --sarif findings.sarif")
        .exits(66);

    let run = validated(&package);
    let counts = "concat(count(//testcase), count(//failure), count(//error), count(//skipped), count(//b))";
    assert_eq!(xpath(&package, "junit.xml", counts), "52110");
    assert_eq!(xpath(&package, "junit.xml", "string(//testcase/@file)"), "package/source/cart.d");
    let name = xpath(&package, "junit.xml", "string(//testcase[system-out]/@name)");
    assert!(name.contains(r#"a\u{1b}[2J<b>&]]>"\n::error::name"#), "{name}");
    assert!(xpath(&package, "junit.xml", "string(//system-out)").contains(r"\u{7}]]></system-out>\u{1}"));

    let results = run["results"].as_array().unwrap();
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!((results.len(), results[0]["ruleId"].as_str()), (3, Some("address/heap-use-after-free")));
    assert_eq!(place["artifactLocation"]["uri"], "package/source/cart.d");
    assert_eq!(place["region"]["startLine"], 7);

    // The runner takes a line for a command even when it is indented.
    let everything = format!("{}{}", ran.stdout, ran.stderr);
    assert!(!everything.contains(|c: char| c.is_control() && c != '\n'), "{ran}");
    let commands: Vec<_> = everything.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    let places = commands.iter().map(|command| command.split(",title").next().unwrap());
    let expected = [7, 5, 8].map(|line| format!("::error file=package/source/cart.d,line={line}"));
    assert_eq!(Vec::from_iter(places), expected, "{ran}");
}

#[test]
fn a_failed_build_is_an_error_in_each_report() {
    let package = Package::library(&newest(), "unittest { missing(); }\n");
    let line = "GITHUB_ACTIONS=true dub-sanitize address --junit junit.xml --sarif findings.sarif";
    package.run(line).exits(3).says("::error::shop did not build");
    assert_eq!(validated(&package)["invocations"][0]["executionSuccessful"], false);
    assert!(xpath(&package, "junit.xml", "string(//error)").contains("missing"));
}

#[test]
fn the_manuals_makefile_runs_three_checkers_at_once_and_spares_the_users_build() {
    let source = "import core.stdc.stdlib, stock;\nunittest {}\nunittest { auto p = cast(int*) malloc(4); *p = at(p, 0); free(p); }\n";
    let package = Package::library(&newest(), source)
        .with("dub.sdl", "name \"shop\"\ndependency \"stock\" path=\"stock\"\n")
        .with("stock/dub.sdl", "name \"stock\"\n")
        .with("stock/source/stock.d", "int at(int* p, int index) { return p[index]; }\n")
        .with("stock/libstock.a", "the user's")
        .with("Makefile", &examples("ci", "make")[0]);
    package.run("make -j check").exits(0);
    package.write("source/cart.d", source.replace("p, 0", "p, 1"));
    package.run("make -j --keep-going check").exits(2).says("Error 66").says("Error 99");
    for (checker, counts) in [("address", "21"), ("thread", "20"), ("memcheck", "21")] {
        let query = "concat(count(//testcase), count(//failure))";
        assert_eq!(xpath(&package, &format!("reports/{checker}.xml"), query), counts, "{checker}");
    }
    assert_eq!(package.read("stock/libstock.a"), "the user's");
}

#[test]
fn the_manuals_matrix_runs_each_test_once() {
    let package = Package::library(&newest(), "unittest {}\n").with("source/till.d", "unittest {}\n");
    let workflow = &examples("ci", "yaml")[1];
    let step = workflow.split("run: >-").nth(1).unwrap().split("- if:").next().unwrap();
    let mut names = ["1", "2"].map(|share| {
        let values = [("kind", "address"), ("compiler", "ldc2"), ("share", share)];
        let fill = |line: String, (name, value)| line.replace(&format!("${{{{ matrix.{name} }}}}"), value);
        package.run(&values.into_iter().fold(step.to_owned(), fill)).exits(0).says("1 passed");
        xpath(&package, "junit.xml", "string(//testcase/@name)")
    });
    names.sort();
    assert_eq!(names, ["cart:1", "till:1"]);
    validated(&package);
}

#[test]
fn a_result_with_no_line_of_its_own_is_pinned_to_the_recipe() {
    let source = "module cart; import core.runtime;
        shared static this() { Runtime.moduleUnitTester = () { foreach (m; ModuleInfo) if (m.unitTest) m.unitTest()(); return false; }; }
        unittest {}";
    let package = Package::library(&newest(), source);
    package.run("dub-sanitize address --junit junit.xml --sarif findings.sarif").exits(1);
    let place = &validated(&package)["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "dub.sdl");
}

#[test]
fn leaks_are_annotated_last_and_the_raw_report_has_names() {
    let source = "import core.stdc.stdlib;
        unittest { foreach (_; 0 .. 20) cast(void) malloc(9); }
        void spoil() { auto p = cast(int*) malloc(4); free(p); *p = 1; }
        unittest { spoil(); }";
    let ran =
        Package::library(&newest(), source).run("GITHUB_ACTIONS=true dub-sanitize address -j1").exits(66);
    let everything = format!("{}{}", ran.stdout, ran.stderr);
    let lines =
        everything.lines().filter_map(|line| line.strip_prefix("::error file=source/cart.d,line=")?.get(..1));
    assert_eq!(Vec::from_iter(lines), ["3", "2"], "{ran}");
    let raw = everything.lines().find_map(|line| line.strip_prefix("raw reports: ")).unwrap();
    let raw = std::fs::read_to_string(raw).unwrap();
    assert!(raw.contains(" in cart.spoil source/cart.d:3 ("), "{raw}");
}
