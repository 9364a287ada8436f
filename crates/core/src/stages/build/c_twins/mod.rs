//! Instruments the C and C++ that a recipe's commands compile, and leaves the user's own objects plain.
//!
//! Each object that GCC compiles during a build gets a *twin*: the same code with the sanitizer's checks, kept in our
//! cache under a hash of the plain object. Our links take the twin in its place. `compile` makes twins, `link` swaps
//! them in, and `aging` has `make` compile again what the user built before we came.

mod aging;
pub(crate) mod compile;
mod link;

use std::path::PathBuf;

use object::{Object, ObjectSymbol, SymbolKind};
use serde::{Deserialize, Serialize};

pub(super) use aging::Aged;
pub(super) use link::Substitution;

use crate::base::cache::Key;

/// How twins are made, and for which project.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Twins {
    /// Empty if the checker needs no twins.
    pub flags: Vec<String>,
    /// Two checkouts may have the same plain object, but their twins name different source files.
    pub project: PathBuf,
}

impl Twins {
    /// Where the twin of the object with these `bytes` is cached.
    fn key_for(&self, bytes: &[u8]) -> Key {
        Key::of(("twin", self, bytes))
    }
}

/// Whether `bytes` are an object with code of its own, none of which calls a sanitizer.
fn has_plain_code(bytes: &[u8]) -> bool {
    let Ok(object) = object::File::parse(bytes) else { return false };
    let is_sanitizers = |name: &str| name.starts_with("__asan_") || name.starts_with("__tsan_");
    object.symbols().any(|symbol| symbol.is_definition() && symbol.kind() == SymbolKind::Text)
        && !object.symbols().any(|symbol| symbol.name().is_ok_and(is_sanitizers))
}
