//! The few facts that we need from a recipe before dub has resolved anything. dub does the parsing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::base::cache::{Key, Stamp};
use crate::base::error::{Error, Result};
use crate::base::host::Host;
use crate::dlang::recipe::RECIPE_NAMES;
use crate::dlang::toolchain::{Dub, Family};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Outline {
    pub name: String,
    pub configurations: Vec<Outline>,
    pub build_types: BTreeMap<String, Value>,
    pub sub_packages: Vec<SubPackage>,
    pub main_source_file: Option<PathBuf>,
    target_type: Option<String>,
    platforms: Vec<String>,
    #[serde(flatten)]
    settings: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum SubPackage {
    Folder(PathBuf),
    Inline(Box<Outline>),
}

impl Outline {
    pub(super) fn read(host: &Host, dub: &Dub, folder: &Path) -> Result<Self> {
        let recipes = RECIPE_NAMES.map(|name| Stamp::of(folder.join(name)));
        let json: String =
            host.cache.remember(Key::of(("outline", Stamp::of(&dub.path), recipes)), || {
                dub.recipe_as_json(host, folder)?.map_err(|said| unreadable(folder).with_detail(said))
            })?;
        serde_json::from_str(&json).map_err(|cause| unreadable(folder).with_detail(cause.to_string()))
    }

    /// Whether there is anything to compile, as against a root that only lists sub-packages.
    pub(super) fn has_code(&self, folder: &Path) -> bool {
        let names_sources = |outline: &Self| {
            outline.main_source_file.is_some() || outline.settings.keys().any(|key| key.starts_with("source"))
        };
        let builds = |outline: &Self| self.target_type_of(outline) != "none";
        let is_built = if self.configurations.is_empty() {
            builds(self)
        } else {
            self.configurations.iter().any(builds)
        };
        let has_default_folder = ["source", "src"].iter().any(|name| folder.join(name).is_dir());
        is_built
            && (has_default_folder || names_sources(self) || self.configurations.iter().any(names_sources))
    }

    pub(super) fn configuration(&self, name: &str) -> Option<&Self> {
        self.configurations.iter().find(|config| config.name == name)
    }

    /// The configurations that build a library for this platform, as far as this recipe alone can tell.
    pub(super) fn libraries(&self, compiler: Family) -> impl Iterator<Item = &Self> {
        self.configurations
            .iter()
            .filter(move |config| config.is_for(compiler) && !self.is_executable(config))
    }

    /// Likewise, those that build a program.
    pub(super) fn programs(&self, compiler: Family) -> impl Iterator<Item = &Self> {
        let is_program = |config: &&Self| config.name != "unittest" && self.is_executable(config);
        self.configurations.iter().filter(move |config| config.is_for(compiler)).filter(is_program)
    }

    pub(super) fn is_executable(&self, config: &Self) -> bool {
        self.target_type_of(config) == "executable"
    }

    fn target_type_of<'a>(&'a self, config: &'a Self) -> &'a str {
        config.target_type.as_deref().or(self.target_type.as_deref()).unwrap_or("library")
    }

    fn is_for(&self, compiler: Family) -> bool {
        let here = ["linux", "posix", std::env::consts::ARCH, compiler.name(), ""];
        self.platforms.is_empty()
            || self.platforms.iter().any(|spec| spec.split('-').all(|part| here.contains(&part)))
    }
}

fn unreadable(folder: &Path) -> Error {
    Error::usage(format!("dub cannot read the recipe in {}", folder.display()))
        .with_help("correct the recipe")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn configurations_for_other_platforms_are_no_candidates() {
        let configurations = r#"{"name": "app", "targetType": "executable"},
            {"name": "win", "platforms": ["windows", "posix-gdc"]}, {"name": "lib", "platforms": ["posix"]}"#;
        let outline: Outline =
            serde_json::from_str(&format!(r#"{{"configurations": [{configurations}]}}"#)).unwrap();
        assert!(outline.libraries(Family::Ldc).map(|config| &config.name).eq(["lib"]));
        assert!(outline.libraries(Family::Gdc).map(|config| &config.name).eq(["win", "lib"]));
        assert!(outline.programs(Family::Ldc).map(|config| &config.name).eq(["app"]));
    }
}
