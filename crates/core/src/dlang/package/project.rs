//! The root package and its sub-packages, and which of them a command covers.

use std::path::{Path, PathBuf};

use super::Request;
use super::outline::{Outline, SubPackage};
use crate::base::error::{Error, OnPath, Result};
use crate::base::host::Host;
use crate::dlang::recipe::RECIPE_NAMES;
use crate::dlang::toolchain::Dub;

pub(crate) struct Project {
    pub name: String,
    pub root: PathBuf,
    /// The packages to check.
    pub members: Vec<Member>,
    /// The names of the sub-packages that have code and are not among `members`.
    pub left_out: Vec<String>,
}

/// The root package, one of its sub-packages, or a single-file package.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub name: String,
    pub folder: PathBuf,
    /// What tells dub, run in the project's root, that we mean this package.
    pub selector: Vec<String>,
    pub(super) outline: Outline,
}

impl Project {
    /// The folder of the package that `request` means: as given, or the nearest one from here upwards.
    pub(crate) fn find_root(request: &Request) -> Result<PathBuf> {
        let start = request.root.as_deref().unwrap_or(Path::new("."));
        let start = start.canonicalize().on("open", start).map_err(Error::into_usage)?;
        if let Some(file) = &request.single {
            return Ok(start
                .join(file)
                .canonicalize()
                .on("open", file)
                .map_err(Error::into_usage)?
                .with_file_name("")
                .components()
                .collect());
        }
        let depth = if request.root.is_some() { 1 } else { usize::MAX };
        let has_recipe = |folder: &&Path| RECIPE_NAMES.iter().any(|name| folder.join(name).is_file());
        start.ancestors().take(depth).find(has_recipe).map(Path::to_owned).ok_or_else(|| {
            Error::usage(format!("no dub.sdl or dub.json in {}", start.display()))
                .with_help("run this in a dub package, or name one with --root or --single")
        })
    }

    pub(crate) fn load(host: &Host, dub: &Dub, root: PathBuf, request: &Request) -> Result<Self> {
        if let Some(file) = request.single.as_deref().and_then(Path::file_name) {
            let member = Member::single_file(&root, Path::new(file));
            return Ok(Self { name: member.name.clone(), root, members: vec![member], left_out: vec![] });
        }
        let outline = Outline::read(host, dub, &root)?;
        let mut all = vec![];
        for sub_package in &outline.sub_packages {
            let (folder, own) = match sub_package {
                SubPackage::Inline(own) => (root.clone(), (**own).clone()),
                // dub tolerates a missing sub-package until something depends on it.
                SubPackage::Folder(path) if !root.join(path).is_dir() => continue,
                SubPackage::Folder(path) => (root.join(path), Outline::read(host, dub, &root.join(path))?),
            };
            let (name, selector) = (format!("{}:{}", outline.name, own.name), vec![format!(":{}", own.name)]);
            all.push(Member { name, folder, selector, outline: own });
        }
        let name = outline.name.clone();
        all.insert(0, Member { name: name.clone(), folder: root.clone(), selector: vec![], outline });

        if let Some(unknown) =
            request.packages.iter().find(|name| !all.iter().any(|member| member.is_called(name)))
        {
            let known: Vec<_> = all.iter().map(|member| member.name.as_str()).collect();
            return Err(Error::usage(format!("no package is called {unknown}"))
                .with_help(format!("the packages here are {}", known.join(", "))));
        }
        let everything = request.workspace || request.packages.is_empty() && !all[0].has_code();
        let is_wanted = |member: &Member| match request.packages.as_slice() {
            _ if everything => true,
            [] => member.selector.is_empty(),
            names => names.iter().any(|name| member.is_called(name)),
        };
        let (members, others): (Vec<_>, Vec<_>) =
            all.into_iter().filter(Member::has_code).partition(is_wanted);
        let left_out =
            others.into_iter().filter(|member| !member.selector.is_empty()).map(|member| member.name);
        Ok(Self { name, root, members, left_out: left_out.collect() })
    }

    /// Fails if the default configuration is meant for the tests of the whole project, and fits no package.
    pub(crate) fn check_default_config(&self, request: &Request) -> Result<()> {
        let is_chosen = request.program || !request.packages.is_empty();
        match &request.default_config {
            Some(name)
                if !is_chosen && self.members.iter().all(|member| member.config(request).is_none()) =>
            {
                Err(Error::usage(format!("no package of {} has a configuration called {name}", self.name))
                    .with_help(format!("correct `config` in {}", crate::model::CONFIG_FILE)))
            }
            _ => Ok(()),
        }
    }
}

impl Member {
    /// The package in `file`, for a dub that runs in `root`.
    pub(crate) fn single_file(root: &Path, file: &Path) -> Self {
        let name = file.to_string_lossy().into_owned();
        let selector = vec!["--single".into(), name.clone()];
        Self { name, folder: root.to_owned(), selector, outline: Outline::default() }
    }

    /// The configuration that `request` names for this package. The default one is for the root's tests, for
    /// those of each sub-package that has it, and for `--run` if it builds a program.
    pub(super) fn config(&self, request: &Request) -> Option<String> {
        let fits = |name: &String| match self.outline.configuration(name) {
            Some(config) => !request.program || name != "unittest" && self.outline.is_executable(config),
            // dub makes up configurations for a recipe that has none, and is left to judge the name.
            None => !request.program && self.selector.is_empty(),
        };
        request.config.clone().or(request.default_config.clone().filter(fits))
    }

    /// A sub-package answers to `root:sub`, `:sub` and `sub`.
    fn is_called(&self, name: &str) -> bool {
        self.name == name || !self.selector.is_empty() && self.outline.name == name.trim_start_matches(':')
    }

    fn has_code(&self) -> bool {
        self.outline.has_code(&self.folder)
    }
}
