//! Short names for mangled D symbols: `shop.cart.Cart!int.add`, with no parameters or attributes.

mod identifier;
mod parser;
#[cfg(test)]
mod tests;

use parser::Parser;

/// The name to show people, or `None` for anything but a well-formed D symbol.
pub fn short_name(symbol: &str) -> Option<String> {
    name(symbol, Form::Short)
}

/// A name that survives edits elsewhere in the file, and a change of compiler.
///
/// It has no line numbers or counters, and no template arguments, which may hold `__LINE__`.
pub fn stable_name(symbol: &str) -> Option<String> {
    name(symbol, Form::Stable)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Short,
    Stable,
}

fn name(symbol: &str, form: Form) -> Option<String> {
    // Back ends add `.part.0` or `.1234` to the copies they make, and linkers `@version`.
    let symbol = symbol.split(['.', '@']).next()?;
    // Mach-O puts one more underscore before every name.
    let mangled = symbol.strip_prefix("_D").or_else(|| symbol.strip_prefix("__D"))?;
    if mangled == "main" {
        return Some("main".to_owned());
    }
    Parser::new(thunk_target(mangled).unwrap_or(mangled), form).whole_symbol()
}

/// An interface thunk is named after its method: `Thn16_` comes first from LDC, `Ti16_D` from GDC.
fn thunk_target(mangled: &str) -> Option<&str> {
    let offset = mangled.strip_prefix("Thn").or_else(|| mangled.strip_prefix("Ti"))?;
    let target = offset.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('_')?;
    Some(target.strip_prefix('D').unwrap_or(target))
}
