//! Finds the member functions of a struct or mixin template.

use std::ops::Range;

use super::lexer::{TokenKind, Tokens};

/// A member function that has a body.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Method<'a> {
    /// `this` for a constructor, and `~this` for the destructor.
    pub name: &'a str,
    /// The bytes between its braces.
    pub body: Range<usize>,
}

/// The words that come before a parenthesis without naming a function.
const QUALIFIERS: [&str; 8] =
    ["if", "version", "debug", "package", "extern", "align", "deprecated", "pragma"];

/// The methods of the first `aggregate` that `text` declares, under any condition.
pub(crate) fn methods_of<'a>(text: &'a str, aggregate: &str) -> Vec<Method<'a>> {
    let tokens = Tokens::new(text);
    // The next body or end of a declaration, outside any brackets.
    let next_mark = |from: usize| {
        let mut outer = std::iter::successors(Some(from), |&at| Some(tokens.after(at)));
        outer.find(|&at| ["{", ";", ""].contains(&tokens.at(at))).unwrap_or(from)
    };
    let declares =
        |&at: &usize| ["struct", "template"].contains(&tokens.at(at)) && tokens.at(at + 1) == aggregate;
    let Some(start) = (0..tokens.len()).find(declares).map(next_mark) else { return vec![] };

    let (mut methods, mut at) = (vec![], start + 1);
    while at < tokens.after(start) {
        let word = tokens.at(at);
        let is_function =
            tokens.is(at, TokenKind::Word) && tokens.at(at + 1) == "(" && !QUALIFIERS.contains(&word);
        if is_function || ["unittest", "struct", "union", "class"].contains(&word) {
            let mark = next_mark(at);
            let name = if word == "this" && tokens.at(at - 1) == "~" { "~this" } else { word };
            let body = tokens.span_inside(mark).filter(|_| is_function && tokens.at(mark) == "{");
            methods.extend(body.map(|body| Method { name, body }));
            at = tokens.after(mark);
        } else {
            at = if word == "(" { tokens.after(at) } else { at + 1 };
        }
    }
    methods
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_are_found_under_conditions_but_not_inside_other_declarations() {
        let text = "struct Other { void a() {} }
            struct Pool(T = f(1)) {
                this(int n) pure {1}
                static if (is(T)) ~this() {2} else { package(std) void b()(int) @safe { c(); } }
                void declared();
                mixin(forward(`d`));
                struct Node { void e() {} }
                unittest { void f() {} }
            }
            void g() {}";
        let found: Vec<_> =
            methods_of(text, "Pool").into_iter().map(|it| (it.name, &text[it.body])).collect();
        assert_eq!(found, [("this", "1"), ("~this", "2"), ("b", " c(); ")]);
        assert_eq!(methods_of(text, "Missing"), []);
    }
}
