//! Snapshots of every format, drawn from one small package.

use std::sync::Arc;

use insta::assert_snapshot;
use tempfile::TempDir;

use super::defect::defects;
use super::finding::{Style, draw};
use super::{github, junit, sarif};
use crate::base::error::Error;
use crate::checker::samples;
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding, Frame, Owner, Role, Stack};
use crate::model::outcome::{Outcome, Status, TestResult};
use crate::model::test::{Marks, Test, TestId};

const CART: &str = "module cart;

struct Cart
{
    int* total;
    void open() { total = cast(int*) malloc(int.sizeof); }
    void close() { free(total); }

    void add(int price)
    {
        *total += price; // naïve
    }
}
";
const TILL: &str = "\u{feff}module till;\r\nvoid pay(Cart cart)\r\n{\r\n\tcart.close(); /* \x1b[2J */\r\n}";
const STYLE: Style = Style { width: 80, ..Style::PLAIN };

fn package() -> TempDir {
    let root = TempDir::new().unwrap();
    std::fs::create_dir(root.path().join(".git")).unwrap();
    std::fs::write(root.path().join("cart.d"), CART).unwrap();
    std::fs::write(root.path().join("my till.d"), TILL).unwrap();
    root
}

fn user(function: &str, file: &str, line: u32) -> Frame {
    Frame { file: Some(file.into()), line: Some(line), owner: Owner::User, ..runtime(function) }
}

fn runtime(function: &str) -> Frame {
    Frame { function: Some(function.into()), ..Frame::default() }
}

fn stack(role: Role, label: &str, mut frames: Vec<Frame>) -> Stack {
    frames.push(runtime("_d_run_main"));
    Stack { label: label.into(), role, frames }
}

fn access(label: &str) -> Stack {
    let add = user("cart.Cart.add", "cart.d", 11);
    let callers = [runtime("std.algorithm.each"), runtime("std.range.put"), user("till.pay", "my till.d", 4)];
    stack(Role::Access, label, [add].into_iter().chain(callers).collect())
}

fn allocation() -> Stack {
    let frames = vec![runtime("__asan::Allocate"), runtime("malloc"), user("cart.Cart.open", "cart.d", 6)];
    stack(Role::Allocation, "allocated here", frames)
}

fn finding(category: Category, kind: &str, message: &str, stacks: Vec<Stack>) -> Finding {
    Finding { stacks, file: Some("cart.d".into()), line: Some(11), ..Finding::new(category, kind, message) }
}

/// The words and advice are the parser's own, so that the snapshot shows what a user sees.
fn parsed_race() -> Finding {
    let parsed =
        samples::SANITIZER.iter().flat_map(|(_, report)| (Checker::Thread.definition().findings)(report));
    parsed.into_iter().find(|finding| finding.category == Category::Race).unwrap()
}

fn use_after_free() -> Finding {
    let free = stack(Role::Free, "freed here", vec![runtime("free"), user("till.pay", "my till.d", 4)]);
    let stacks = vec![access("read here"), free, allocation()];
    finding(Category::Memory, "heap-use-after-free", "read of 4 bytes of freed memory", stacks)
}

fn result(line: u32, name: &str, status: Status, findings: Vec<Finding>) -> TestResult {
    let test = Test {
        id: TestId(format!("cart:{line}")),
        package: "shop".into(),
        module: "cart".into(),
        file: Some("my till.d".into()),
        line: Some(line),
        marks: Marks { name: Some(name.into()), ..Marks::default() },
    };
    let reason = (status != Status::Passed).then(|| "100% <wrong> {0}\n::error::[a](b)".to_owned());
    TestResult { findings, ..TestResult::new(Arc::new(test), Checker::Address, status, reason) }
}

fn outcome(root: &TempDir) -> Outcome {
    let loud = result(40, "<a b=\"c\">&\x1b[31m\n::x", Status::Crashed, vec![]);
    let tests = vec![
        result(10, "passes", Status::Passed, vec![]),
        result(20, "pays", Status::Failed, vec![use_after_free(), use_after_free()]),
        result(30, "pays twice", Status::Failed, vec![use_after_free()]),
        TestResult { output: "]]>\0\u{ffff}\n".into(), ..loud },
        result(50, "skipped", Status::Skipped, vec![]),
    ];
    let errors = vec![Error::usage("a module destructor threw")];
    Outcome { root: root.path().into(), tests, errors, ..Outcome::default() }
}

#[test]
fn each_category_is_drawn() {
    let root = package();
    let thread =
        stack(Role::Context, "thread 2 created", vec![runtime("start"), user("till.pay", "my till.d", 4)]);
    let race = vec![access("write by thread 2"), access("earlier write by thread 1"), thread];
    let origin = Stack { role: Role::Origin, label: "the value comes from here".into(), ..allocation() };
    let in_libc = stack(Role::Access, "crashed here", vec![runtime("strlen")]);
    for finding in [
        use_after_free(),
        finding(Category::Leak, "direct leak", "4 bytes leaked in 1 block", vec![allocation()]),
        Finding { stacks: race, file: Some("cart.d".into()), line: Some(11), ..parsed_race() },
        finding(
            Category::Uninitialized,
            "UninitCondition",
            "a branch depends on an uninitialized value",
            vec![access("used here"), origin],
        ),
        finding(
            Category::Threading,
            "UnlockUnlocked",
            "unlocked a not-locked lock",
            vec![access("unlocked here")],
        ),
        finding(Category::Crash, "SEGV", "read through a null pointer", vec![in_libc]),
        finding(Category::Other, "FishyValue", "a size of -1", vec![]),
    ] {
        let name = format!("{:?}", finding.category).to_lowercase();
        assert_snapshot!(name, draw(&finding, &[], root.path(), STYLE));
    }
}

#[test]
fn a_narrow_terminal_is_not_overrun() {
    let drawn = draw(&use_after_free(), &[], package().path(), Style { width: 40, ..STYLE });
    assert!(drawn.lines().all(|line| line.chars().count() <= 40), "{drawn}");
    assert!(drawn.contains("╰── allocated here"), "{drawn}");
}

#[test]
fn verbose_unfolds_the_runtime_frames() {
    let drawn = draw(&use_after_free(), &[], package().path(), Style { verbose: true, ..STYLE });
    assert!(["std.range.put", "__asan::Allocate", "_d_run_main"].iter().all(|name| drawn.contains(name)));
}

#[test]
fn a_missing_file_or_line_leaves_the_stacks() {
    let root = package();
    std::fs::write(root.path().join("cart.d"), "short").unwrap();
    std::fs::remove_file(root.path().join("my till.d")).unwrap();
    let drawn = draw(&use_after_free(), &[], root.path(), STYLE);
    assert!(drawn.contains("cart.Cart.add  cart.d:11") && !drawn.contains('╭'), "{drawn}");
}

#[test]
fn findings_are_one_defect_unless_they_are_freed_elsewhere() {
    let mut outcome = outcome(&package());
    outcome.tests[1].findings[1].stacks[2].frames[2].line = Some(99);
    let tests =
        |outcome: &Outcome| defects(outcome).iter().map(|defect| defect.tests.len()).collect::<Vec<_>>();
    assert_eq!(tests(&outcome), [2]);
    outcome.tests[1].findings[1].stacks[1].frames[1].line = Some(99);
    assert_eq!(tests(&outcome), [2, 1]);
}

#[test]
fn junit_keeps_names_and_output_as_text() {
    let mut xml = vec![];
    junit::write(&outcome(&package()), &mut xml).unwrap();
    assert_snapshot!("junit", String::from_utf8(xml).unwrap());
}

#[test]
fn annotations_take_one_line_each() {
    assert_snapshot!("github", github::annotations(&outcome(&package())));
}

#[test]
fn sarif_has_one_result_for_each_defect_or_failure() {
    let (root, mut json) = (package(), vec![]);
    sarif::write(&outcome(&root), &mut json).unwrap();
    let run = &serde_json::from_slice::<serde_json::Value>(&json).unwrap()["runs"][0];
    let [defect, crash] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(run["originalUriBaseIds"]["SRCROOT"]["uri"], format!("file://{}/", root.path().display()));
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    assert_eq!(defect["ruleId"], "address/heap-use-after-free");
    assert_eq!(defect["properties"]["tests"], serde_json::json!(["cart:20 pays", "cart:30 pays twice"]));
    assert_eq!(defect["stacks"][1]["message"]["text"], "freed here");
    assert_eq!(crash["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20till.d");
    assert_eq!(crash["message"]["text"], "100% <wrong> {{0}}\n::error::[a\\](b)");
}

#[test]
fn distant_labels_get_a_box_each() {
    let root = package();
    std::fs::write(root.path().join("cart.d"), "step();\n".repeat(400)).unwrap();
    let mut finding = use_after_free();
    finding.stacks[0].frames[0].line = Some(300);
    finding.stacks[1].frames[1] = user("cart.Cart.close", "cart.d", 293);
    let drawn = draw(&finding, &[], root.path(), STYLE);
    assert_eq!(drawn.matches("╭─[cart.d:").count(), 2, "{drawn}");
    assert!(!drawn.lines().any(|line| line.trim_end().ends_with('│')), "{drawn}");
}

#[test]
fn advice_follows_what_the_stacks_show() {
    let help = |finding: &Finding| super::advice::help(finding).unwrap_or_default().to_owned();
    let mut collected = use_after_free();
    collected.stacks[1].label = "collected here".into();
    assert!(help(&collected).contains("GC.addRange"));
    collected.stacks[0].frames.push(runtime("rt_finalizeFromGC"));
    assert!(help(&collected).contains("a destructor"));
    collected.message = "read of 4 bytes just past the end of a collected GC block of 4 bytes".into();
    assert_eq!(help(&collected), "");

    let release = stack(Role::Access, "write", vec![runtime("__interceptor_free")]);
    let race = finding(Category::Race, "data race", "", vec![access("read"), release]);
    assert!(help(&race).contains("releases this"));
}
