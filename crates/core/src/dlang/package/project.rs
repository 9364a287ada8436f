//! The root package and its sub-packages, and which of them a command covers.

use std::path::{Path, PathBuf};

use super::Request;
use super::outline::{Outline, SubPackage};
use crate::base::error::{Error, OnPath, Result};
use crate::base::host::Host;
use crate::dlang::recipe::RECIPE_NAMES;
use crate::dlang::toolchain::Dub;

pub(crate) struct Project {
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
            let name = file.to_string_lossy().into_owned();
            let selector = vec!["--single".into(), name.clone()];
            let member = Member { name, folder: root.clone(), selector, outline: Outline::default() };
            return Ok(Self { root, members: vec![member], left_out: vec![] });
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
        all.insert(0, Member { name: outline.name.clone(), folder: root.clone(), selector: vec![], outline });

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
        Ok(Self { root, members, left_out: left_out.collect() })
    }
}

impl Member {
    /// A sub-package answers to `root:sub`, `:sub` and `sub`.
    fn is_called(&self, name: &str) -> bool {
        self.name == name || !self.selector.is_empty() && self.outline.name == name.trim_start_matches(':')
    }

    fn has_code(&self) -> bool {
        self.outline.has_code(&self.folder)
    }
}
