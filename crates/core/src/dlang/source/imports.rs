//! A module's name, and the ways in which it depends on others.

use std::collections::BTreeSet;

use super::lexer::{TokenKind, Tokens};
use super::literal;

/// Every import in a file, whatever its scope or condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imports {
    pub modules: BTreeSet<String>,
    /// There may be more: the file mixes in a computed string, has a string import, or looks code up by its name.
    pub in_doubt: bool,
}

pub(super) fn module_name(tokens: &Tokens) -> Option<String> {
    let mut index = 0;
    while !matches!(tokens.at(index), "module" | ";" | "{" | "") {
        index = tokens.after(index);
    }
    (tokens.at(index) == "module").then(|| tokens.dotted_name(index + 1).0.join("."))
}

pub(super) fn find(tokens: &Tokens) -> Imports {
    let mut imports = Imports::default();
    for index in 0..tokens.len() {
        match (tokens.at(index), tokens.at(index + 1)) {
            ("import", "(") => imports.in_doubt = true,
            ("import", _) => imports.modules.extend(import_list(tokens, index + 1)),
            ("mixin", "(") => imports.in_doubt |= !is_plain_text(tokens, index + 1),
            (".", "factory") | ("ModuleInfo" | "dlsym", _) | ("mangle", ",") => imports.in_doubt = true,
            ("ClassInfo" | "TypeInfo_Class", ".") => imports.in_doubt |= tokens.at(index + 2) == "find",
            // druntime's `imported!"std.stdio"`.
            ("imported", "!") => {
                let argument = index + 2 + usize::from(tokens.at(index + 2) == "(");
                let whole = tokens.is(argument, TokenKind::String) && tokens.at(argument + 1) != "~";
                match whole.then(|| literal::value(tokens, argument)).flatten() {
                    Some(module) => drop(imports.modules.insert(module)),
                    None => imports.in_doubt = true,
                }
            }
            _ => {}
        }
    }
    imports
}

/// The modules of `a.b, name = c.d : symbol;`.
fn import_list(tokens: &Tokens, mut index: usize) -> Vec<String> {
    let mut modules = vec![];
    loop {
        let renamed = tokens.at(index + 1) == "=";
        let (name, end) = tokens.dotted_name(if renamed { index + 2 } else { index });
        modules.extend((!name.is_empty()).then(|| name.join(".")));
        if tokens.at(end) != "," {
            return modules;
        }
        index = end + 1;
    }
}

/// Whether the `(` at `open` holds just one literal that hides no import.
fn is_plain_text(tokens: &Tokens, open: usize) -> bool {
    let harmless = |text: String| !text.contains("import") && !text.contains("mixin");
    // The inside of a token string is searched like any other code.
    tokens.at(tokens.after(open + 1)) == ")"
        && (tokens.at(open + 1) == "q{" || literal::value(tokens, open + 1).is_some_and(harmless))
}

/// Whether the file has a module constructor, or defines something under a name that is not D's.
pub(super) fn acts_without_import(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|index| match [0, 1, 2].map(|ahead| tokens.at(index + ahead)) {
        ["static", "this", _] | ["static", "~", "this"] => true,
        ["pragma", "(", "mangle" | "crt_constructor" | "crt_destructor"] => true,
        ["extern", "(", _] => !only_declares_a_function(tokens, tokens.after(index + 1)),
        _ => false,
    })
}

/// Whether the declaration at `index` has parameters, and ends with neither a body nor a value.
fn only_declares_a_function(tokens: &Tokens, mut index: usize) -> bool {
    let mut has_parameters = false;
    while !matches!(tokens.at(index), ";" | "{" | ":" | "=" | "") {
        // `const(char)* name;` and `void function() name;` are variables.
        has_parameters = tokens.at(index) == "(" || has_parameters && is_function_attribute(tokens, index);
        index = tokens.after(index);
    }
    tokens.at(index) == ";" && has_parameters
}

fn is_function_attribute(tokens: &Tokens, index: usize) -> bool {
    matches!(tokens.at(index), "@" | "nothrow" | "pure") || tokens.at(index - 1) == "@"
}

/// Whether the file mentions a linkage or a mangled name anywhere, be it in a string that another mixes in.
pub(super) fn has_foreign_linkage(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|index| {
        let is_named = |word| {
            tokens.at(index) == word || tokens.is(index, TokenKind::String) && tokens.at(index).contains(word)
        };
        ["extern", "mangle", "crt_constructor"].into_iter().any(is_named)
    })
}
