use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::RecipeFormat::{Json, Sdl};
use super::*;
use crate::test_support::seeded;

const SDL: &str =
    "name \"shop\"\nbuildType \"unittest\" {\n  buildOptions \"unittests\"\n  versions \"Fast\"\n}\n";
const JSON: &str = r#"{
  "name": "shop",
  "buildTypes": {
    "unittest": { "versions": ["Fast"], "buildOptions": ["unittests", "inline"] }
  }
}
"#;

fn add(format: RecipeFormat, text: &str) -> String {
    format.edit(text, RecipeChange::Add, true).unwrap().text
}

fn remove(format: RecipeFormat, text: &str) -> String {
    format.edit(text, RecipeChange::Remove, true).unwrap().text
}

#[test]
fn the_types_carry_over_the_packages_own() {
    assert_snapshot!("sdl", add(Sdl, SDL));
    assert_snapshot!("json", add(Json, JSON));
}

#[test]
fn the_types_follow_a_change_to_the_packages_own() {
    for (format, text) in [(Sdl, SDL), (Json, JSON)] {
        let (changed, stale) = (text.replace("Fast", "Slow"), add(format, text).replacen("Fast", "Slow", 1));
        assert_eq!(add(format, &stale), add(format, &changed));
        assert_eq!(remove(format, &stale), changed);
    }
}

#[test]
fn a_type_that_the_user_changed_is_neither_overwritten_nor_removed() {
    for (format, text) in [(Sdl, SDL), (Json, JSON), (Sdl, "name \"a\""), (Json, r#"{"name": "a"}"#)] {
        let changed = add(format, text).replacen("-fsanitize=leak", "-fsanitize=leak,address", 1);
        assert_eq!(add(format, &changed), changed);
        let removed = format.edit(&changed, RecipeChange::Remove, false).unwrap();
        assert_eq!(removed.kept, ["san-leak"]);
        assert_eq!(removed.text.matches("\"san-").count(), 1, "{}", removed.text);
        assert!(add(format, &removed.text).contains("leak,address"));
    }
}

#[test]
fn a_change_of_line_ends_is_not_a_change_by_the_user() {
    for (format, text) in [(Sdl, SDL), (Json, JSON)] {
        assert_eq!(remove(format, &add(format, text).replace('\n', "\r\n")), text.replace('\n', "\r\n"));
    }
}

#[test]
fn a_stray_carriage_return_comes_back() {
    let text = "name \"shop\"\n\r\r\n";
    assert_eq!(remove(RecipeFormat::Sdl, &add(RecipeFormat::Sdl, text)), text);
}

#[test]
fn a_flaw_is_reported_with_its_place() {
    let deep_sdl = "a {\n".repeat(100_000);
    let deep_json = "[".repeat(100_000);
    for (format, text, offset, cause) in [
        (Sdl, "\u{feff}name \"a\nb\"", 8, "does not end"),
        (Sdl, "a\nb {\n", 2, "never closed"),
        (Sdl, "a\n}", 2, "closes nothing"),
        (Sdl, &deep_sdl, 514, "128 levels"),
        (Json, &deep_json, 128, "128 levels"),
        (Json, r#"{"buildTypes": null}"#, 15, "must be an object"),
        (Json, "{\"a\": 1 // why\n}", 8, "comments"),
    ] {
        let flaw = format.edit(text, RecipeChange::Add, false).unwrap_err();
        assert!(flaw.offset == offset && flaw.cause.contains(cause), "{flaw:?}");
    }
}

const SDL_LINES: &[&str] = &[
    "",
    "  // buildType \"san-leak\" {",
    "# é \"",
    "-- }",
    "/* {\n\"san-thread\" */",
    "description `raw \\\n}` // note",
    "authors \"a \\\" {\" \\\n\t\"b \\\n  c\"",
    "x:data [aGk=] '}' 2020/01/01 on; license \"MIT\";",
    "configuration \"c\" {\n    dflags \"-a\" platform=\"ldc\"\n}",
    "buildType \"unittest\" {\n\tversions \"A\" \\\n\t\t\"B\" // why\n}",
    "buildType \"unittest\"",
    "subPackage \"folder\"",
];
const JSON_MEMBERS: &[&str] = &[
    r#""description": "é \" } \"san-leak\": {""#,
    "\"authors\": [\n\t\"a\",\n]",
    r#""buildTypes":{}"#,
    "\"buildTypes\": {\n\t}",
    "\"buildTypes\": {\n\n}",
    r#""buildTypes": { "x": {}, }"#,
    "\"buildTypes\": {\n\n\"unittest\": {\"dflags-ldc\": [\"-a\",], \"libs\": [], \"libs\": [\"z\"]}\n}",
];

fn sdl_package() -> impl Strategy<Value = String> {
    prop::collection::vec(select(SDL_LINES), 0..6)
        .prop_map(|lines| [&["name \"a\""][..], &lines].concat().join("\n"))
}

fn json_package(extra: String) -> impl Strategy<Value = String> {
    let members = subsequence(JSON_MEMBERS, 0..4).prop_shuffle();
    (members, select(&["", " ", "\n\t", "\n    "][..]), select(&["", "\n", ",\n", " ,"][..])).prop_map(
        move |(members, gap, tail)| {
            let members: String = members.iter().map(|member| format!(",{gap}{member}")).collect();
            format!("{{{gap}\"name\": \"a\"{extra}{members}{tail}}}")
        },
    )
}

/// A recipe with one inline sub-package.
fn recipe() -> impl Strategy<Value = (RecipeFormat, String)> {
    let sdl = (sdl_package(), sdl_package(), select(&["", "\n// end", "\nlicense \"x\" "][..]))
        .prop_map(|(root, sub, tail)| (Sdl, format!("{root}\nsubPackage {{\n{sub}\n}}{tail}")));
    let json = json_package(String::new())
        .prop_flat_map(|sub| json_package(format!(", \"subPackages\": [\"folder\", {sub}]")))
        .prop_map(|text| (Json, text));
    prop_oneof![sdl, json]
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn init_then_remove_is_the_identity(
        (format, text) in recipe(),
        bom in select(&["", "\u{feff}"][..]),
        ending in select(&["", "\n", "\n\n", "\n "][..]),
        line_end in select(&["\n", "\r\n", "\r"][..]),
    ) {
        let original = format!("{bom}{text}{ending}").replace('\n', line_end);
        let added = add(format, &original);
        prop_assert_eq!(added.matches("-fall-instantiations").count(), 2);
        prop_assert!(!added.replace(line_end, "").contains(['\r', '\n']));
        prop_assert_eq!(&add(format, &added), &added);
        prop_assert_eq!(remove(format, &added), original);
    }

    #[test]
    fn a_recipe_cut_short_is_refused_or_restored((format, text) in recipe(), cut in any::<prop::sample::Index>()) {
        let text: String = text.chars().take(cut.index(text.len())).collect();
        match format.edit(&text, RecipeChange::Add, true) {
            Ok(added) => prop_assert_eq!(remove(format, &added.text), text),
            Err(flaw) => prop_assert!(text.is_char_boundary(flaw.offset)),
        }
    }
}
