//! The value of a user-defined attribute, for the few that we honour.

use std::collections::HashMap;
use std::ops::Range;

use super::lexer::Tokens;
use super::literal;
use crate::model::test::Marks;

/// Constants can double one another, so a string longer than this is not worked out.
const LONGEST_TEXT: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Attribute {
    Text(String),
    Name(String),
    Serial,
    NoSanitize(Vec<String>),
    Sanitize(Vec<String>),
}

impl Attribute {
    fn apply(self, marks: &mut Marks) {
        match self {
            // As in silly, the first string is the name; as in unit-threaded, `@Name` comes before it.
            Self::Text(text) => drop(marks.name.get_or_insert(text)),
            Self::Name(name) => marks.name = Some(name),
            Self::Serial => marks.serial = true,
            Self::NoSanitize(checkers) => add_checkers(&mut marks.no_sanitize, checkers),
            Self::Sanitize(checkers) => add_checkers(&mut marks.sanitize, checkers),
        }
    }
}

/// An empty list means every checker, and so absorbs any other.
fn add_checkers(list: &mut Option<Vec<String>>, more: Vec<String>) {
    match list {
        Some(known) if known.is_empty() => {}
        Some(known) if !more.is_empty() => {
            known.extend(more);
            known.sort();
            known.dedup();
        }
        _ => *list = Some(more),
    }
}

/// Works out attributes, knowing the file's `enum` and `alias` constants.
pub(super) struct Evaluator<'a> {
    tokens: &'a Tokens<'a>,
    /// `None` for a name that the file gives two values, as under `version`.
    constants: HashMap<&'a str, Option<Attribute>>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(tokens: &'a Tokens<'a>) -> Self {
        let mut evaluator = Self { tokens, constants: HashMap::new() };
        let mut index = 0;
        while index < tokens.len() {
            let declares = matches!(tokens.at(index), "enum" | "alias" | "immutable");
            index += 1;
            let name = index + usize::from(matches!(tokens.at(index), "string" | "auto"));
            if declares && tokens.at(name + 1) == "=" {
                index = name + 2;
                while !matches!(tokens.at(index), ";" | "") {
                    index = tokens.after(index);
                }
                let value = evaluator.value(name + 2..index);
                let known = evaluator.constants.entry(tokens.at(name)).or_insert_with(|| value.clone());
                known.take_if(|known| Some(&*known) != value.as_ref());
            }
        }
        evaluator
    }

    /// Adds the attribute whose `@` is at `at` to `marks`, and returns the index after it.
    pub(super) fn apply(&self, at: usize, marks: &mut Marks) -> usize {
        let tokens = self.tokens;
        let (expressions, end) = if tokens.at(at + 1) == "(" {
            (self.split(at + 2..tokens.after(at + 1) - 1, ","), tokens.after(at + 1))
        } else {
            let end = self.call(at + 1).map_or(tokens.after(at + 1), |call| call.end);
            (self.split(at + 1..end, ","), end)
        };
        expressions.into_iter().filter_map(|range| self.value(range)).for_each(|value| value.apply(marks));
        end
    }

    fn value(&self, range: Range<usize>) -> Option<Attribute> {
        if let Some(text) = self.text(range.clone()) {
            return Some(Attribute::Text(text));
        }
        let call = self.call(range.start).filter(|call| call.end == range.end)?;
        let first = call.arguments.first().cloned();
        // An argument that we cannot work out must not read as "no arguments", which is every checker.
        let checkers = || {
            let name = |range: &Range<usize>| {
                self.text(range.clone()).unwrap_or_else(|| Marks::UNKNOWN_ARGUMENT.to_owned())
            };
            call.arguments.iter().map(name).collect()
        };
        Some(match call.name {
            "Name" => Attribute::Name(self.text(first?)?),
            "Serial" | "SingleThreaded" => Attribute::Serial,
            "noSanitize" => Attribute::NoSanitize(checkers()),
            "sanitize" => Attribute::Sanitize(checkers()),
            name => self.constants.get(name)?.clone()?,
        })
    }

    /// Literals and constants joined by `~`.
    fn text(&self, range: Range<usize>) -> Option<String> {
        let mut text = String::new();
        for part in self.split(range, "~") {
            if self.tokens.after(part.start) != part.end || text.len() > LONGEST_TEXT {
                return None;
            }
            match self.constants.get(self.tokens.at(part.start)) {
                Some(Some(Attribute::Text(constant))) => text += constant,
                _ => text += &literal::value(self.tokens, part.start)?,
            }
        }
        Some(text)
    }

    fn call(&self, start: usize) -> Option<AttributeCall<'a>> {
        let tokens = self.tokens;
        let (mut path, mut end) = tokens.dotted_name(start + usize::from(tokens.at(start) == "."));
        let (name, mut arguments) = (path.pop()?, vec![]);
        if tokens.at(end) == "!" {
            end = tokens.after(end + 1);
        }
        if tokens.at(end) == "(" {
            arguments = self.split(end + 1..tokens.after(end) - 1, ",");
            end = tokens.after(end);
        }
        Some(AttributeCall { name, arguments, end })
    }

    /// The non-empty stretches of `range` between the `separator`s that are outside brackets.
    fn split(&self, range: Range<usize>, separator: &str) -> Vec<Range<usize>> {
        let (mut parts, mut start, mut index) = (vec![], range.start, range.start);
        while index < range.end {
            if self.tokens.at(index) == separator {
                parts.push(start..index);
                start = index + 1;
            }
            index = self.tokens.after(index);
        }
        parts.push(start..range.end);
        parts.retain(|part| !part.is_empty());
        parts
    }
}

/// `some.name!Type(arguments)`, in which all but the name is optional.
struct AttributeCall<'a> {
    name: &'a str,
    arguments: Vec<Range<usize>>,
    end: usize,
}
