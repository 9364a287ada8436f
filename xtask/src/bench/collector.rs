//! The checked collector against the stock one, and trial collections against none, under the same sanitizer.

use std::path::Path;

use anyhow::Result;

use super::builds::copy;
use super::generate::{application, suite};
use super::lab::{Lab, Target};

const STRESSED: &str = "dub-sanitize address -j1";
const CHECKED: &str = "dub-sanitize address -j1 --stress off";
const STOCK: &str = "dub-sanitize address -j1 --stress off --gc stock";

pub const IMPORTS: &str = "import std.array, std.conv, std.json;";
pub const LOOPS: [(&str, &str); 3] = [
    ("appending", "foreach (_; 0 .. 2000) { int[] numbers; foreach (n; 0 .. 10_000) numbers ~= n; }"),
    (
        "associative array",
        "foreach (_; 0 .. 10) { int[string] table; foreach (n; 0 .. 150_000) table[n.text] = n; }",
    ),
    (
        "JSON",
        r#"const text = `[` ~ `{"id":12,"tags":["a","bc"],"name":"some name"},`.replicate(2000) ~ `0]`;
        foreach (_; 0 .. 30) assert(parseJSON(text).array.length == 2001);"#,
    ),
];

pub fn rows(lab: &Lab) -> Result<()> {
    suite_row(lab, "generated", &lab.package(&application(6))?)?;
    for (name, body) in LOOPS {
        let package = lab.package(&suite(1, 1, IMPORTS, body))?;
        compare(lab, &format!("Checked collector, {name}"), 2.0, (&package, CHECKED), (&package, STOCK))?;
        compare(lab, &format!("Stress, {name}"), 1.3, (&package, STRESSED), (&package, CHECKED))?;
    }
    let large_heap = format!(
        "{IMPORTS} __gshared string[] kept;
        shared static this() {{ foreach (n; 0 .. 2_000_000) kept ~= n.text; }}"
    );
    let package = lab.package(&suite(1, 200, &large_heap, "assert([1, 2].text.length == 6);"))?;
    compare(lab, "Stress, 200 tests beside a large heap", 1.3, (&package, STRESSED), (&package, CHECKED))?;
    let list = |links: usize| {
        let body = format!("Link head; foreach (_; 0 .. {links}) head = new Link(head);");
        lab.package(&suite(1, 1, "class Link { Link next; this(Link next) { this.next = next; } }", &body))
    };
    let (tenfold, once) = (list(5_000_000)?, list(500_000)?);
    compare(lab, "Checked collector, ten times the live blocks", 12.0, (&tenfold, CHECKED), (&once, CHECKED))
}

/// The tests of a copy of `package`.
pub fn suite_row(lab: &Lab, name: &str, package: &Path) -> Result<()> {
    let package = copy(lab, package)?;
    compare(lab, &format!("Checked collector, {name} suite"), 1.3, (&package, CHECKED), (&package, STOCK))?;
    compare(lab, &format!("Stress, {name} suite"), 1.3, (&package, STRESSED), (&package, CHECKED))
}

fn compare(lab: &Lab, name: &str, most: f64, ours: (&Path, &str), baseline: (&Path, &str)) -> Result<()> {
    if !lab.wants(name) {
        return Ok(());
    }
    let run = |(package, line)| lab.time(package, line, &[0, 66]);
    run(ours).and(run(baseline))?; // builds them
    lab.compare(name, Target::WithinCpu(most), || run(ours), || run(baseline))
}
