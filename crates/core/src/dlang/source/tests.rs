use proptest::prelude::*;

use super::*;
use crate::test_support::seeded;

fn marks(text: &str) -> Vec<Marks> {
    Source::parse(text).unittests.into_iter().map(|test| test.marks).collect()
}

fn name(attributes: &str) -> Option<String> {
    let constants = r#"enum a = "x"; enum string b = a ~ "y"; version (A) enum c = "1"; else enum c = "2";"#;
    marks(&format!("{attributes} unittest {{}} {constants}")).remove(0).name
}

#[test]
fn a_name_is_read_in_every_spelling() {
    for attributes in [
        r#"@("xy")"#,
        r#"@"xy""#,
        r#"@("x" ~ `y`c)"#,
        r#"@(Serial, r"xy", "second",) @("third")"#,
        r#"@("xy") @safe pure nothrow @nogc /* note */ version (A) static if (f(1))"#,
        r#"@("\x78\171")"#,
        r#"@(q"(xy)") deprecated("old")"#,
        r#"@(q"/x/" ~ q{y})"#,
        r#"@("other") @Name("xy")"#,
        "@b",
        r#"@(a ~ "\u0079")"#,
    ] {
        assert_eq!(name(attributes).as_deref(), Some("xy"), "{attributes}");
    }
    assert_eq!(name("@(q\"END\r\né\"\r\nEND\")").as_deref(), Some("é\"\n"));
    assert_eq!(name(r#"@("\t\"\\\n")"#).as_deref(), Some("\t\"\\\n"));
}

#[test]
fn a_name_that_cannot_be_worked_out_is_left_out() {
    for attributes in ["@c", r#"@(text("a"))"#, r#"@("a" ~ T.stringof)"#, r#"@Tags("a")"#, r#"@("a") int x;"#]
    {
        assert_eq!(name(attributes), None, "{attributes}");
    }
}

#[test]
fn markers_are_recognised_by_name() {
    let found = marks(
        r#"@Serial() @(ut.HiddenTest("slow")) @ShouldFail @Flaky unittest {}
           @ShouldFailWith!(core.exception.RangeError)("why") @Flaky(3) @SingleThreaded unittest {}
           @noSanitize("thread") @noSanitize("address") @sanitize unittest {}
           enum racy = noSanitize("thread");
           @racy @sanitize(unknown) unittest {}"#,
    );
    let list = |names: &[&str]| Some(names.iter().map(|name| name.to_string()).collect());
    let serial = Marks { serial: true, ..Marks::default() };
    let expected = [
        serial.clone(),
        serial,
        Marks { no_sanitize: list(&["address", "thread"]), sanitize: list(&[]), ..Marks::default() },
        Marks { no_sanitize: list(&["thread"]), sanitize: list(&["?"]), ..Marks::default() },
    ];
    assert_eq!(found, expected);
}

#[test]
fn attributes_reach_as_far_as_they_do_in_d() {
    for (text, serial) in [
        ("@Serial { unittest {} version (A) { unittest {} } } unittest {}", [true, true, false]),
        ("unittest {} @Serial: unittest {} private: unittest {}", [false, true, true]),
        (
            "struct S { @Serial: unittest {} } unittest {} @Serial class C : B { unittest {} }",
            [true, false, false],
        ),
        ("@Serial version (A) unittest {} else unittest {} unittest {}", [true, true, false]),
        (
            "version (A) @Serial unittest {} else unittest {} void f() @Serial {} unittest {}",
            [true, false, false],
        ),
        (
            "@Serial template T() { unittest {} } mixin(q{ @Serial unittest {} }); unittest {}",
            [true, true, false],
        ),
        (
            "@Serial unittest { struct S { unittest {} } } static foreach (i; 0 .. 2) @Serial unittest {}",
            [true, false, true],
        ),
    ] {
        assert_eq!(marks(text).iter().map(|marks| marks.serial).collect::<Vec<_>>(), serial, "{text}");
    }
}

#[test]
fn tests_on_one_line_are_told_apart_by_column() {
    let source = Source::parse("\n@(\"é\") unittest {} @(\"b\") unittest {}\n#line 70\n@(\"c\") unittest {}");
    let name = |line, column| source.marks_at(line, column).name;
    assert_eq!(name(2, None).as_deref(), Some("é"));
    assert_eq!(name(2, Some(8)).as_deref(), Some("é"));
    assert_eq!(name(2, Some(27)).as_deref(), Some("b"));
    assert_eq!(name(70, Some(8)).as_deref(), Some("c"));
    assert_eq!(name(1, None), None);
}

#[test]
fn text_that_only_mentions_a_test_has_none() {
    for text in ["version (unittest) {}", "// unittest {}", "__EOF__\nunittest {}", "auto s = `unittest {}`;"]
    {
        assert!(!Source::parse(text).has_unittests(), "{text}");
    }
}

#[test]
fn imports_are_found_in_any_scope() {
    let source = Source::parse(
        r#"#!/usr/bin/env dub
           deprecated("x") module shop . cart;
           import a.b, io = c.d : e, f;
           void g() { static import h; imported!"i.j".k(); mixin("1 + 2"); mixin(q{ import l; }); }"#,
    );
    assert_eq!(source.module_name(), Some("shop.cart"));
    assert_eq!(Vec::from_iter(&source.imports().modules), ["a.b", "c.d", "h", "i.j", "l"]);
    assert!(!source.imports().in_doubt);
    assert_eq!(Source::parse("import a;").module_name(), None);
}

#[test]
fn computed_code_puts_the_imports_in_doubt() {
    for text in
        [r#"mixin("import a;");"#, "mixin(f());", r#"mixin("a" ~ b);"#, r#"import("a.txt")"#, "imported!m"]
    {
        assert!(Source::parse(text).imports().in_doubt, "{text}");
    }
}

#[test]
fn constructors_and_foreign_definitions_act_without_an_import() {
    for (text, acts) in [
        ("shared static this() {}", true),
        ("extern (C) int f() { return 1; }", true),
        ("extern (C) __gshared int size = 4;", true),
        ("extern (C) __gshared const(char)* name;", true),
        ("extern (C) int f() @nogc nothrow;", false),
        ("extern (C) int f(); int g() { return f(); }", false),
    ] {
        assert_eq!(Source::parse(text).acts_without_import(), acts, "{text}");
    }
}

/// Whole declarations and comments, each of which would derail a careless lexer.
const NOISE: &[&str] = &[
    "// @Serial unittest { \"\n",
    "/* /+ \n unittest { */",
    "/+ /+ +/ \" \n @Serial: +/",
    "auto s = \"\\\" unittest { \\\\\";",
    "auto s = r\"\\\";",
    "auto s = `\"\n}`w;",
    "auto c = ['\"', '\\'', '{'];",
    "auto s = q\"[ [\"] unittest { ]\";",
    "auto s = q\"EOS\n\" EOS\" unittest {\nEOS\";",
    "auto s = q{ \"}\" { } };",
    "@Serial int été() { return a ? b : c; }",
    "\n\t",
];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn each_test_keeps_its_name_and_line_however_the_file_is_saved(
        gaps in prop::collection::vec(prop::collection::vec(prop::sample::select(NOISE), 0..4), 1..6),
        start in prop::sample::select(&["", "\u{feff}", "#!/bin/dub \"\n"][..]),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
    ) {
        let (mut text, mut lines) = (start.to_owned(), vec![]);
        for (number, gap) in gaps.iter().enumerate() {
            text += &format!("{}@(\"{number}\")\nunittest {{}}", gap.concat());
            lines.push(text.lines().count() as u32);
        }
        let source = Source::parse(&text.replace('\n', line_end));
        prop_assert_eq!(source.unittests.len(), lines.len());
        for (number, line) in lines.into_iter().enumerate() {
            let expected = Marks { name: Some(number.to_string()), ..Marks::default() };
            prop_assert_eq!(source.marks_at(line, None), expected);
        }
    }

    #[test]
    fn broken_text_yields_no_test_that_is_not_there(
        text in r#"(@|\(|\)|\{|\}|q|r|"|'|`|\\|/|\+|\*|é|!|~|=|;|,|\n|x| enum | import | mixin| unittest)*"#,
    ) {
        prop_assert!(Source::parse(&text).unittests.len() <= text.matches("unittest").count());
    }
}
