//! Readable spellings of the identifiers that the compiler makes up.

use super::Form;

/// Longer identifiers are cut, so that references to one cannot multiply a symbol's size.
const LONGEST: usize = 160;

/// Made-up names, which end in a counter or in `_L<line>_C<column>`, and what the user wrote.
const GENERATED: &[(&str, &str)] = &[
    ("__unittest", "unittest"),
    ("__lambda", "lambda"),
    ("__dgliteral", "lambda"),
    ("__funcliteral", "lambda"),
    ("__foreachbody", "foreach"),
    ("__invariant", "invariant"),
    ("__anonclass", "class"),
    ("_staticCtor", "static this"),
    ("_staticDtor", "static ~this"),
    ("_sharedStaticCtor", "shared static this"),
    ("_sharedStaticDtor", "shared static ~this"),
    // These two scopes have no name in the source.
    ("__mixin", ""),
    ("__S", ""),
];

/// How `identifier` is shown; empty when it is left out.
pub(super) fn readable(identifier: &str, form: Form) -> String {
    if identifier.len() > LONGEST {
        return identifier.chars().take(LONGEST / 2).chain(['…']).collect();
    }
    match identifier {
        "__ctor" => "this".to_owned(),
        "__dtor" => "~this".to_owned(),
        "__postblit" => "this(this)".to_owned(),
        _ => generated(identifier, form).unwrap_or_else(|| identifier.to_owned()),
    }
}

fn generated(identifier: &str, form: Form) -> Option<String> {
    let (word, suffix) =
        GENERATED.iter().find_map(|(prefix, word)| Some((*word, identifier.strip_prefix(prefix)?)))?;
    let (mark, number) = match suffix.strip_prefix("_L") {
        Some(place) => ('@', place.split_once("_C")?.0),
        None => ('#', suffix),
    };
    if number.is_empty() || !number.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let numbered = form == Form::Short && !word.is_empty();
    Some(if numbered { format!("{word}{mark}{number}") } else { word.to_owned() })
}
