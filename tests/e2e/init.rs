//! `dub-sanitize init`: types that plain dub can use, added without harm to the recipe.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::{Package, every_compiler, newest, toolchains};

const SDL: &str = "// Café\nname \"shop\"\nbuildType \"unittest\" {\n    buildOptions \"unittests\"\n    versions \"Own\"\n}\n";
const JSON: &str = "{\n    \"name\": \"shop\",\n    \"description\": \"Café\",\n    \"buildTypes\": {\n        \
                    \"unittest\": { \"buildOptions\": [\"unittests\"], \"versions\": [\"Own\"] },\n    },\n}\n";

#[test]
fn plain_dub_passes_clean_code_and_catches_a_defect_with_each_type() {
    let source = r#"import core.stdc.stdlib, core.thread;
        __gshared int count;
        void lose() { foreach (_; 0 .. 20) cast(void) malloc(64); }
        version (Own) unittest {
            auto thread = new Thread({ count++; }).start();
            if (getenv("DEFECT") is null) { thread.join(); return; }
            Thread.sleep(100.msecs);
            count++;
            thread.join();
            lose();
            auto p = cast(int*) malloc(4); free(p); count = *p;
        }"#;
    for (toolchain, (name, recipe)) in
        every_compiler().iter().zip([("dub.sdl", SDL), ("dub.json", JSON)].repeat(2))
    {
        let package = Package::empty(toolchain).with(name, recipe).with("source/cart.d", source);
        package.run("dub-sanitize init").exits(0).says("lacks our runtime");
        for (kind, report) in
            [("address", "heap-use-after-free"), ("leak", "Sanitizer"), ("thread", "data race")]
        {
            let line = format!("dub test -b san-{kind} --compiler {}", toolchain.compiler);
            package.run(&line).exits(0).says("1 modules passed");
            assert_ne!(package.run(&format!("DEFECT=1 {line}")).says(report).code, Some(0));
        }
    }
}

#[test]
fn what_the_user_adds_to_a_type_stays_and_reaches_our_run() {
    for toolchain in toolchains() {
        let source = "version (Own) unittest {}\nversion (Mine) unittest {}\n";
        let package = Package::library(&toolchain, source).with("dub.sdl", SDL);
        package.run("dub-sanitize init").exits(0);
        let opening = "buildType \"san-address\" {";
        let changed = package.read("dub.sdl").replace(opening, &format!("{opening}\nversions \"Mine\""));
        package.write("dub.sdl", &changed);
        package.report("dub-sanitize address").exits(0).gives(&["cart:1 passed", "cart:2 passed"]);
        package.report("dub-sanitize thread").exits(0).gives(&["cart:1 passed"]);

        package.run("dub-sanitize init").exits(0).says("left san-address alone");
        assert_eq!(package.read("dub.sdl"), changed);
        package.run("dub-sanitize init --remove").exits(0).says("left san-address alone");
        let left = package.read("dub.sdl");
        assert!(left.contains("Mine") && !left.contains("san-thread"), "{left}");
    }
}

#[test]
fn recipes_as_people_save_them_give_the_same_result_and_come_back_whole() {
    let habits: [fn(&str) -> String; 4] = [
        |text| text.to_owned(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace("    ", "\t"),
        |text| text.trim_end().to_owned(),
    ];
    for toolchain in toolchains() {
        for (name, clean) in [("dub.sdl", SDL), ("dub.json", JSON), ("package.json", JSON)] {
            let mut readings = habits
                .map(|habit| {
                    let package = Package::empty(&toolchain).with(name, habit(clean));
                    package.run("dub-sanitize init --check").exits(1).says("-fsanitize=thread");
                    assert_eq!(package.read(name), habit(clean));
                    package.run("dub-sanitize init").exits(0);
                    package.run("dub-sanitize init --check").exits(0).says("up to date");
                    let reading = package.run("dub convert -q -s -f json").exits(0).says("san-leak").stdout;
                    package.run("dub-sanitize init --remove").exits(0);
                    assert_eq!(package.read(name), habit(clean));
                    reading
                })
                .to_vec();
            readings.dedup();
            assert_eq!(readings.len(), 1, "{readings:#?}");
        }
    }
}

#[test]
fn a_workspace_with_path_dependencies_gets_types_in_each_sub_package() {
    let root = "name \"shop\"\ntargetType \"none\"\ndependency \"stock\" path=\"../stock\"\nsubPackage \"till\"\n\
                subPackage {\n\tname \"inline\"\n\tsourcePaths \"inline\"\n}\n";
    let till = r#"{"name": "till", "dependencies": {"stock": {"path": "../../stock"}}}"#;
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain)
            .with("dub.sdl", root)
            .with("till/dub.json", till)
            .with("till/source/till.d", "")
            .with("inline/inline.d", "")
            .with("../stock/dub.sdl", "name \"stock\"\n")
            .with("../stock/source/stock.d", "");
        package.run("dub-sanitize init").exits(0).says("--workspace includes them");
        assert_eq!(package.read("till/dub.json"), till);
        package.run("dub-sanitize init --workspace").exits(0);
        for name in ["till", "inline"] {
            package
                .run(&format!("dub describe :{name} -b san-leak --compiler ldc2 --data dflags"))
                .says("-fsanitize=leak");
        }
        package.run("dub-sanitize init --workspace --remove").exits(0);
        assert_eq!([package.read("dub.sdl"), package.read("till/dub.json")], [root, till]);
    }
}

#[test]
fn the_recipe_keeps_its_mode_and_its_link() {
    let package = Package::library(&newest(), "unittest {}\n").with("../real/recipe", SDL);
    let (link, real) = (package.root.join("dub.sdl"), package.root.join("../real/recipe"));
    fs::remove_file(&link).and_then(|()| symlink(&real, &link)).unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o660)).unwrap();
    package.follow("init");
    assert!(link.is_symlink() && package.read("dub.sdl") == SDL);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o660);
    assert_eq!(fs::read_dir(real.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_recipe_that_cannot_be_edited_is_left_alone_with_the_cause_and_the_text_to_paste() {
    for (name, recipe, cause) in [
        (
            "dub.sdl",
            b"name \"a\"\nconfiguration \"b\" {\n".to_vec(),
            "dub.sdl:2:1: this tag's `{` is never closed",
        ),
        ("dub.sdl", b"name \"a\" // caf\xe9\n".to_vec(), "dub.sdl:1:16: this is not UTF-8"),
        ("dub.sdl", b"name \"a\"\ntargetType \"soup\"\n".to_vec(), "dub cannot read dub.sdl"),
        ("dub.sdl", vec![b'\n'; 8_000_001], "larger than 8 MB"),
        ("dub.json", vec![b'['; 200_000], "dub.json:1:129: it is nested more than 128 levels deep"),
    ] {
        let package = Package::empty(&newest()).with(name, &recipe);
        package.run("dub-sanitize init").exits(2).says(cause).says("san-thread").says("paste");
        assert!(fs::read(package.root.join(name)).unwrap() == recipe);
    }
}

#[test]
fn the_workarounds_in_our_types_do_not_weaken_our_own_run() {
    let source = "import core.thread;
        struct Block { long[2] words; }
        __gshared Block common, other;
        void copy() { common = other; }
        unittest { auto thread = new Thread(&copy).start(); Thread.sleep(100.msecs); copy(); thread.join(); }
        unittest { new Thread({}).start().join(); }";
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, source);
        package.run("dub-sanitize init").exits(0);
        package.report("dub-sanitize thread").exits(66).gives(&["cart:5 race", "cart:6 passed"]);
    }
}
