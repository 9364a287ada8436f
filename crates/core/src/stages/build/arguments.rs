//! A compiler's command line as dub writes it: one argument a line, in a response file.

use std::path::Path;

use crate::base::error::{OnPath, Result};
use crate::dlang::toolchain::Family;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Arguments(pub Vec<String>);

impl Arguments {
    /// Expands each `@file` among `given`.
    pub(super) fn read(given: &[String], dialect: Family) -> Result<Self> {
        let mut all = vec![];
        for argument in given {
            match argument.strip_prefix('@') {
                Some(file) => {
                    all.extend(Self::decode(&std::fs::read_to_string(file).on("read", file)?, dialect).0)
                }
                None => all.push(argument.clone()),
            }
        }
        Ok(Self(all))
    }

    fn decode(text: &str, dialect: Family) -> Self {
        let decode = |line: &str| match dialect {
            Family::Gdc => {
                line.split(r"\\").map(|part| part.replace(r"\ ", " ")).collect::<Vec<_>>().join(r"\")
            }
            _ => line
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'))
                .filter(|_| line.contains(' '))
                .unwrap_or(line)
                .into(),
        };
        Self(text.lines().filter(|line| !line.is_empty()).map(decode).collect())
    }

    /// The text of a response file, in dub's own quoting, so that the compiler reads what dub meant.
    pub(super) fn encode(&self, dialect: Family) -> String {
        let encode = |argument: &String| match dialect {
            Family::Gdc => argument.replace('\\', r"\\").replace(' ', r"\ ") + "\n",
            _ if argument.contains(' ') => format!("\"{argument}\"\n"),
            _ => format!("{argument}\n"),
        };
        self.0.iter().map(encode).collect()
    }

    /// Whether any of `flags` is there, with one dash or two.
    pub(super) fn has(&self, flags: &[&str]) -> bool {
        self.0
            .iter()
            .any(|argument| argument.starts_with('-') && flags.contains(&argument.trim_start_matches('-')))
    }

    pub(super) fn links_an_executable(&self) -> bool {
        !self.has(&["c", "lib", "shared", "o-", "fsyntax-only"])
    }

    /// Takes out `words` where they stand in a row, and returns whether they did.
    pub(super) fn remove(&mut self, words: &[String]) -> bool {
        let at = self.0.windows(words.len().max(1)).position(|row| row == words);
        at.map(|at| self.0.drain(at..at + words.len())).is_some()
    }

    /// Whether the linker runs, for an executable or a shared library.
    pub(super) fn links(&self) -> bool {
        self.links_an_executable() || self.has(&["shared"]) && !self.has(&["c"])
    }

    /// The file that the compiler is to write.
    pub(super) fn output(&self, dialect: Family) -> Option<&str> {
        if dialect == Family::Gdc {
            return self.0.iter().skip_while(|argument| *argument != "-o").nth(1).map(String::as_str);
        }
        self.folders("-of").next()
    }

    /// The values of a flag such as `-I`, which may be followed by `=`.
    pub(super) fn folders<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter_map(move |word| word.strip_prefix(flag))
            .map(|value| value.trim_start_matches('='))
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|argument| !argument.starts_with('-') && argument.ends_with(".d")).map(Path::new)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::test_support::seeded(256))]

        #[test]
        fn arguments_survive_a_response_file(words in prop::collection::vec(r"[a-c \\é=-]{1,8}", 0..6)) {
            for dialect in [Family::Ldc, Family::Gdc] {
                let arguments = Arguments(words.clone());
                prop_assert_eq!(Arguments::decode(&arguments.encode(dialect), dialect), arguments);
            }
        }
    }
}
