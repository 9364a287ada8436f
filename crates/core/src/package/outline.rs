//! The few facts that we need from a recipe before dub has resolved anything. dub does the parsing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::RECIPE_NAMES;
use crate::cache::{Key, Stamp};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::toolchain::{Dub, Family};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outline {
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
pub enum SubPackage {
    Folder(PathBuf),
    Inline(Box<Outline>),
}

impl Outline {
    pub fn read(host: &Host, dub: &Dub, folder: &Path) -> Result<Self> {
        let recipes = RECIPE_NAMES.map(|name| Stamp::of(folder.join(name)));
        let json: String =
            host.cache.remember(Key::of(("outline", Stamp::of(&dub.path), recipes)), || {
                dub.recipe_as_json(host, folder)?.map_err(|said| unreadable(folder).with_detail(said))
            })?;
        serde_json::from_str(&json).map_err(|cause| unreadable(folder).with_detail(cause.to_string()))
    }

    /// Whether there is anything to compile, as against a root that only lists sub-packages.
    pub fn has_code(&self, folder: &Path) -> bool {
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

    /// The configuration that `dub test` starts from. `None` when dub makes up the configurations itself.
    pub fn test_configuration(&self, compiler: Family) -> Option<&Self> {
        let usable = || self.configurations.iter().filter(|config| config.is_for(compiler));
        let named = self.configurations.iter().find(|config| config.name == "unittest");
        named.or_else(|| usable().find(|config| !self.is_executable(config))).or_else(|| usable().next())
    }

    /// The first configuration that builds a program.
    pub fn program_configuration(&self, compiler: Family) -> Option<&Self> {
        let is_program = |config: &&Self| config.name != "unittest" && self.is_executable(config);
        self.configurations.iter().filter(|config| config.is_for(compiler)).find(is_program)
    }

    fn is_executable(&self, config: &Self) -> bool {
        self.target_type_of(config) == "executable"
    }

    fn target_type_of<'a>(&'a self, config: &'a Self) -> &'a str {
        config.target_type.as_deref().or(self.target_type.as_deref()).unwrap_or("library")
    }

    fn is_for(&self, compiler: Family) -> bool {
        let os = if cfg!(target_os = "macos") { "osx" } else { std::env::consts::OS };
        let here = [os, "posix", std::env::consts::ARCH, compiler.name(), ""];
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

    fn tested(configurations: &str) -> Option<String> {
        let outline: Outline =
            serde_json::from_str(&format!(r#"{{"configurations": [{configurations}]}}"#)).unwrap();
        outline.test_configuration(Family::Ldc).map(|config| config.name.clone())
    }

    #[test]
    fn dub_test_prefers_unittest_then_a_library_then_a_program() {
        let app = r#"{"name": "app", "targetType": "executable"}"#;
        let foreign = r#"{"name": "win", "platforms": ["windows", "posix-gdc"]}"#;
        assert_eq!(
            tested(&format!(r#"{app}, {{"name": "lib"}}, {{"name": "unittest"}}"#)).unwrap(),
            "unittest"
        );
        assert_eq!(
            tested(&format!(r#"{app}, {foreign}, {{"name": "lib", "platforms": ["posix"]}}"#)).unwrap(),
            "lib"
        );
        assert_eq!(tested(&format!("{foreign}, {app}")).unwrap(), "app");
        assert_eq!(tested(""), None);
    }
}
