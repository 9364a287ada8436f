//! Our short names for the symbols of each toolchain's Phobos, against `core.demangle`.

use std::collections::BTreeSet;

use dub_sanitize_core::internals::{short_name, stable_name};

use crate::harness::{Package, every_compiler, newest};

/// `core.demangle` knows neither interface thunks nor GCC's `.123` copies, so it is given the original.
const ORACLE: &str = r#"import core.demangle, std.algorithm, std.stdio;
void main() {
    foreach (line; File("symbols").byLine) {
        auto symbol = line.findSplitBefore(".")[0];
        auto method = symbol[2 .. $].findSplitAfter("_")[1].stripLeft('D');
        writeln(demangle(symbol.startsWith("_DThn", "_DTi") ? "_D" ~ method : symbol));
    }
}"#;

/// What we call the things that the compiler names with underscores.
const RENAMED: &str = "unittest lambda foreach invariant class this ~this shared static";

/// The qualified name in a declaration, without arguments, made-up parts or a template's repeated name.
fn outline(declaration: &str) -> Vec<String> {
    let (mut bare, mut depth, mut quoted) = (String::new(), 0, false);
    for c in declaration.chars() {
        match c {
            '"' => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted => depth -= 1,
            _ if depth == 0 && c != '!' => bare.push(c),
            _ => {}
        }
    }
    let is_written = |part: &&str| !part.starts_with('_') && !RENAMED.split(' ').any(|word| word == *part);
    let mut parts: Vec<_> = bare.split(['.', ' ']).filter(is_written).map(str::to_owned).collect();
    parts.dedup();
    parts
}

#[test]
fn at_least_99_percent_of_phobos_has_the_short_name_that_core_demangle_gives() {
    let package = Package::empty(&newest()).with("oracle.d", ORACLE);
    package.run("ldc2 oracle.d").exits(0);
    for toolchain in every_compiler() {
        let library = match toolchain.compiler {
            "gdc" => package.run("gdc -print-file-name=libgphobos.a").stdout,
            _ => {
                package
                    .run(&format!("find {:?} -name libphobos2-ldc.a", toolchain.folder.with_file_name("lib")))
                    .stdout
            }
        };
        let listing =
            package.run(&format!("nm --defined-only {:?}", library.lines().next().unwrap())).exits(0).stdout;
        let symbols: BTreeSet<_> = listing.split_whitespace().filter(|word| word.starts_with("_D")).collect();
        package.write("symbols", symbols.iter().flat_map(|symbol| [symbol, "\n"]).collect::<String>());
        let declarations = package.run("sh -c ./oracle").exits(0).stdout;
        assert!(symbols.len() > 5000 && declarations.lines().count() == symbols.len());

        let agrees = |symbol: &str, declaration: &str| {
            let ours = short_name(symbol).and(stable_name(symbol)).map(|name| outline(&name));
            // Before the name come the attributes and the type.
            ours.is_some_and(|ours| !ours.is_empty() && outline(declaration).ends_with(&ours))
        };
        let wrong: Vec<_> = symbols.iter().zip(declarations.lines()).filter(|(s, d)| !agrees(s, d)).collect();
        println!("{}: {} of {} differ", toolchain.name, wrong.len(), symbols.len());
        assert!(
            wrong.len() * 100 <= symbols.len(),
            "{} of {}: {:#?}",
            wrong.len(),
            symbols.len(),
            &wrong[..5]
        );
    }
}
