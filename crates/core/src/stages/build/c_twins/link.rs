//! Puts twins in the place of the plain objects and archives on a link's command line.

use std::path::{Path, PathBuf};

use super::{Twins, has_plain_code};
use crate::base::cache::{Cache, Key};
use crate::base::error::{OnPath, Result};
use crate::base::files::{map_file, write_file};
use crate::base::platform::elf::{self, objects_in};
use crate::stages::build::arguments::Arguments;

/// What one link takes in place of the user's files.
#[derive(Default)]
pub(crate) struct Substitution {
    swaps: Vec<Swap>,
    /// The files that keep some code without checks.
    pub unchecked: Vec<String>,
}

#[derive(Hash)]
struct Swap {
    /// As the command line has it, such as `buf.o` or `-L-lbuf`.
    word: String,
    file: PathBuf,
    /// Twins where there are any, and otherwise the plain objects.
    objects: Vec<Vec<u8>>,
}

impl Substitution {
    /// `is_ours` picks the files that dub has just had us compile.
    pub(crate) fn plan(
        cache: &Cache,
        made: &Twins,
        link: &Arguments,
        is_ours: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut plan = Self::default();
        for (word, file) in linked_files(link).filter(|(_, file)| !is_ours(file)) {
            let Ok(bytes) = map_file(&file) else { continue };
            let plain = objects_in(&bytes);
            let wants_twin: Vec<_> = plain.iter().map(|object| has_plain_code(object)).collect();
            let twin_of =
                |(object, &wanted): (&&[u8], &bool)| wanted.then(|| cache.get(made.key_for(object)))?;
            let twins: Vec<_> = plain.iter().zip(&wants_twin).map(twin_of).collect();
            if twins.iter().zip(&wants_twin).any(|(twin, &wanted)| wanted && twin.is_none()) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let part = if twins.iter().any(Option::is_some) { "part of " } else { "" };
                plan.unchecked.push(format!("accesses made by {part}{name}"));
            }
            if twins.iter().any(Option::is_some) {
                let objects =
                    twins.into_iter().zip(&plain).map(|(twin, plain)| twin.unwrap_or(plain.to_vec()));
                plan.swaps.push(Swap { word: word.to_owned(), file, objects: objects.collect() });
            }
        }
        plan
    }

    /// Changes whenever what is linked does.
    pub(crate) fn key(&self) -> Key {
        Key::of((&self.swaps, &self.unchecked))
    }

    /// The user's files, which the linker will not read.
    pub(crate) fn replaced(&self) -> impl Iterator<Item = PathBuf> {
        self.swaps.iter().map(|swap| swap.file.clone())
    }

    /// Writes the twins into `folder`, and names them in `link`.
    pub(crate) fn apply(&self, link: &mut Arguments, folder: &Path) -> Result<()> {
        for (number, swap) in self.swaps.iter().enumerate() {
            let folder = folder.join(format!("twins-{number}"));
            let name = |member: usize| folder.join(format!("{member}.o"));
            let objects: Vec<_> = (0..swap.objects.len()).map(name).collect();
            objects.iter().zip(&swap.objects).try_for_each(|(path, bytes)| write_file(path, bytes))?;
            let mut twin = name(0);
            if swap.file.extension().is_some_and(|ending| ending == "a") {
                twin = folder.join("twins.a");
                let words = [PathBuf::from("rcs"), twin.clone()].into_iter().chain(objects);
                duct::cmd("ar", words).run().on("write", &twin)?;
            }
            let prefix = swap.word.strip_suffix(for_the_linker(&swap.word)).unwrap_or_default();
            for word in link.0.iter_mut().filter(|word| **word == swap.word) {
                *word = format!("{prefix}{}", twin.display());
            }
        }
        Ok(())
    }
}

/// A word without what passes it through LDC to the linker. GDC's `-Xlinker` is a word of its own.
fn for_the_linker(word: &str) -> &str {
    let passed_on = word.strip_prefix("-L=").or(word.strip_prefix("-L"));
    passed_on.filter(|rest| rest.starts_with('-') || Path::new(rest).is_file()).unwrap_or(word)
}

/// The objects and libraries that `link` names, apart from the system's own, each with the word that names it.
fn linked_files(link: &Arguments) -> impl Iterator<Item = (&str, PathBuf)> {
    let folders: Vec<_> = link.0.iter().filter_map(|word| for_the_linker(word).strip_prefix("-L")).collect();
    let outputs = link.0.iter().skip_while(|word| *word != "-o").nth(1);
    link.0.iter().filter(move |word| Some(*word) != outputs).filter_map(move |word| {
        let name = for_the_linker(word);
        let file = match name.strip_prefix("-l") {
            Some(library) => {
                let names = [elf::SHARED_LIBRARY, ".a"].map(|ending| format!("lib{library}{ending}"));
                let places =
                    folders.iter().flat_map(|folder| names.iter().map(|name| Path::new(folder).join(name)));
                places.into_iter().find(|file| file.is_file())?
            }
            None if [".o", ".a", elf::SHARED_LIBRARY].iter().any(|ending| name.ends_with(ending)) => {
                name.into()
            }
            None => return None,
        };
        Some((word.as_str(), std::path::absolute(file).ok()?))
    })
}
