//! Our build types, and how one that we wrote is told from one that the user has changed.

use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64;

use super::sdl_syntax::{self, Tag};

const SOURCE: &str = include_str!("../../../dub-templates/build-types.sdl");

/// Stands in a type that has settings carried over, until [`seal`] puts a checksum in place of the zeros.
/// Without it, a type could not be brought up to date once the package's `unittest` type had changed.
pub(super) const BLANK_SEAL: &str = "dub_sanitize_00000000";
const SEAL_PREFIX: &str = "dub_sanitize_";

pub(crate) struct Template {
    pub name: &'static str,
    settings: Vec<Setting>,
}

#[derive(Clone)]
pub(super) struct Setting {
    pub name: &'static str,
    pub platform: Option<&'static str>,
    pub values: Vec<&'static str>,
}

pub(crate) static TEMPLATES: LazyLock<Vec<Template>> = LazyLock::new(|| {
    static DOCUMENT: LazyLock<Tag> =
        LazyLock::new(|| sdl_syntax::parse(SOURCE).expect("the template is valid SDL"));
    let setting = |tag: &'static Tag| Setting {
        name: &tag.name,
        platform: tag.attributes.first().map(|(_, platform)| platform.as_str()),
        values: tag.values.iter().map(String::as_str).collect(),
    };
    let template = |tag: &'static Tag| Template {
        name: &tag.values[0],
        settings: tag.children.iter().map(setting).collect(),
    };
    DOCUMENT.children.iter().map(template).collect()
});

/// Whether `init` writes this compiler flag into the type called `name`.
pub(crate) fn has_flag(name: &str, flag: &str) -> bool {
    let settings =
        TEMPLATES.iter().filter(|template| template.name == name).flat_map(|template| &template.settings);
    settings.filter(|setting| setting.name == "dflags").any(|setting| setting.values.contains(&flag))
}

impl Template {
    /// What to write after the settings carried over. With none, we stand in for dub's `unittest` type.
    pub(super) fn settings(&self, carrying: bool) -> Vec<Setting> {
        let mut settings = self.settings.clone();
        for options in settings.iter_mut().filter(|setting| setting.name == "buildOptions" && !carrying) {
            options.values.push("debugMode");
        }
        settings
    }
}

impl Setting {
    /// Its key in `dub.json`, such as `dflags-ldc`.
    pub(super) fn key(&self) -> String {
        self.platform.map_or(self.name.to_owned(), |platform| format!("{}-{platform}", self.name))
    }
}

/// Equal but for layout, which an editor or git may have changed.
pub(super) fn same(one: &str, other: &str) -> bool {
    squeezed(one) == squeezed(other)
}

pub(super) fn seal(text: &str) -> String {
    let checksum = xxh3_64(squeezed(text).as_bytes()) as u32;
    text.replacen(BLANK_SEAL, &format!("{SEAL_PREFIX}{checksum:08x}"), 1)
}

pub(super) fn is_sealed(text: &str) -> bool {
    let found = text.find(SEAL_PREFIX).and_then(|at| text.get(at..at + BLANK_SEAL.len()));
    found.is_some_and(|found| seal(&text.replacen(found, BLANK_SEAL, 1)) == text)
}

fn squeezed(text: &str) -> String {
    text.split_ascii_whitespace().collect()
}
