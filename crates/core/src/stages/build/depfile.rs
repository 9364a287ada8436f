//! Reads the lists of files, in make's syntax, that compilers, preprocessors and linkers write.

use std::path::PathBuf;

use crate::dlang::toolchain::Family;

/// The files in the list that `Compiler::dependency_flags` asks for.
pub(super) fn imports(text: &str, family: Family) -> Vec<PathBuf> {
    if family == Family::Gdc { phony_targets(text) } else { prerequisites(text) }
}

/// The prerequisites of every rule, for a writer that puts a backslash before each space in a name: LDC, DMD
/// and the C preprocessor.
pub(super) fn prerequisites(text: &str) -> Vec<PathBuf> {
    let (mut files, mut word) = (vec![], String::new());
    let mut characters = text.chars().chain(['\n']).peekable();
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('\\', Some('\n')) => {}
            ('\\', Some(' ' | '\t' | '#' | '\\' | ':')) | ('$', Some('$')) => word.extend(characters.next()),
            // The word before a colon is a target.
            (':', Some(' ' | '\n')) => word.clear(),
            (' ' | '\t' | '\n', _) => {
                files.extend((!word.is_empty()).then(|| std::mem::take(&mut word).into()))
            }
            _ => word.push(character),
        }
    }
    files
}

/// The targets of the empty rules that GDC and the linkers add for each prerequisite. Neither GDC 12 nor GNU ld
/// escapes a space, so only these lines can be read with certainty. lld and mold do, and are read as well.
pub(super) fn phony_targets(text: &str) -> Vec<PathBuf> {
    let names = text.lines().filter_map(|line| line.strip_suffix(':'));
    names.map(|name| name.replace("\\ ", " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_linkers_list_may_have_bare_spaces() {
        let text = "a b: \\\n  c d.o \\\n  e.a\n\nc d.o:\n\ne.a:\n";
        assert_eq!(phony_targets(text), ["c d.o", "e.a"].map(PathBuf::from));
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded(256))]

        #[test]
        fn escaped_names_come_back_whole(names in prop::collection::vec("[a-c é#$/.]{1,8}", 0..6)) {
            let escape = |name: &String| name.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            let listed: String = names.iter().map(|name| format!(" \\\n  {}", escape(name))).collect();
            let found = prerequisites(&format!("out.o:{listed}\nother.o:\n"));
            prop_assert_eq!(found, names.iter().map(PathBuf::from).collect::<Vec<_>>());
        }
    }
}
