//! Finds each `unittest` keyword with the attributes in force there, its own and its scope's.

use super::attribute::Evaluator;
use super::lexer::Tokens;
use crate::model::test::Marks;

/// Words that may stand between an attribute and its declaration, some with arguments.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "static", "pure", "nothrow", "private", "protected", "public", "package", "export", "extern", "align",
    "deprecated", "pragma", "final", "const", "immutable", "shared", "__gshared", "inout", "abstract",
    "override", "synchronized", "auto", "ref", "scope", "foreach", "foreach_reverse",
];

#[derive(Clone, Debug)]
pub(super) struct Unittest {
    pub line: u32,
    pub column: u32,
    pub marks: Marks,
}

/// The state of one pair of braces.
#[derive(Default)]
struct Scope {
    /// From an enclosing `@X { }`, and from the `@X:` labels so far.
    inherited: Marks,
    /// Those, and the attributes of the declaration being read.
    current: Marks,
    /// What stood before the last `version`, `debug` or `static if`, and so covers its `else`.
    before_condition: Marks,
    /// The first word after the declaration's attributes, once we are past them.
    keyword: Option<usize>,
}

impl Scope {
    fn end_declaration(&mut self) {
        (self.current, self.keyword) = (self.inherited.clone(), None);
    }
}

pub(super) fn find(tokens: &Tokens) -> Vec<Unittest> {
    let evaluator = Evaluator::new(tokens);
    let (mut found, mut outer, mut scope) = (vec![], vec![], Scope::default());
    let mut index = 0;
    while index < tokens.len() {
        let (word, mut next) = (tokens.at(index), index + 1);
        let after_arguments = if tokens.at(next) == "(" { tokens.after(next) } else { next };
        match word {
            // Not `version (unittest)`.
            "unittest" if tokens.at(next) == "{" => {
                let token = tokens.list[index];
                found.push(Unittest { line: token.line, column: token.column, marks: scope.current.clone() });
                scope.keyword = Some(index);
            }
            "{" | "q{" => {
                // A template hands its attributes to its members; an aggregate or a function does not.
                let hands_on = scope.keyword.is_none_or(|keyword| match tokens.at(keyword) {
                    "mixin" => word == "q{",
                    keyword => keyword == "template",
                });
                let inherited = if hands_on { scope.current.clone() } else { Marks::default() };
                outer.push(std::mem::replace(&mut scope, Scope { inherited, ..Scope::default() }));
                scope.end_declaration();
            }
            "}" => {
                scope = outer.pop().unwrap_or_default();
                scope.end_declaration();
            }
            ";" => scope.end_declaration(),
            _ if scope.keyword.is_some() => {}
            "@" => next = evaluator.apply(index, &mut scope.current),
            ":" => scope.inherited = scope.current.clone(),
            "else" => scope.current = scope.before_condition.clone(),
            "version" | "debug" | "if" => {
                (scope.before_condition, next) = (scope.current.clone(), after_arguments);
            }
            _ if PREFIXES.contains(&word) => next = after_arguments,
            _ => scope.keyword = Some(index),
        }
        index = next;
    }
    // `#line` can turn the count back.
    found.sort_by_key(|test| (test.line, test.column));
    found
}
