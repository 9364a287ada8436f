//! Gives frames their function, file and line from the binary's own debug information, and says whose code
//! each is in. Doing this here, once, is many times faster than in each failing process.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use addr2line::Loader;

use crate::dlang::demangle;
use crate::model::finding::{CodeAddress, Finding, Frame, Owner, user_frame};

pub(crate) struct Symbolizer {
    root: PathBuf,
    /// `None` for a file that cannot be read.
    objects: HashMap<PathBuf, Option<Loader>>,
    frames: HashMap<CodeAddress, Vec<Frame>>,
    files: HashMap<PathBuf, (PathBuf, Owner)>,
}

impl Symbolizer {
    /// Files under `root` come out relative to it.
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), objects: HashMap::new(), frames: HashMap::new(), files: HashMap::new() }
    }

    pub(crate) fn finding(&mut self, finding: &mut Finding) {
        for stack in &mut finding.stacks {
            stack.frames = self.stack(&stack.frames);
        }
        let place = finding.stacks.iter().find_map(|stack| user_frame(&stack.frames));
        (finding.file, finding.line) = place.map_or((None, None), |frame| (frame.file.clone(), frame.line));
    }

    /// An address in inlined code becomes several frames.
    pub(crate) fn stack(&mut self, frames: &[Frame]) -> Vec<Frame> {
        let mut all = vec![];
        for frame in frames {
            match &frame.address {
                Some(address) if frame.line.is_none() => all.extend(self.frames_at(address, frame)),
                _ => all.push(self.complete(frame.clone())),
            }
        }
        all
    }

    /// The place of the first instruction in `code` that has one.
    pub(crate) fn first_line(&mut self, object: &Path, code: Range<u64>) -> Option<Frame> {
        let (file, line) = self.rows(object, code).next()?;
        let frame = Frame { file: Some(file.into()), line: Some(line), ..Frame::default() };
        Some(self.complete(frame))
    }

    /// The file and line of each stretch of `code`, as the compiler wrote them.
    pub(crate) fn rows(&mut self, object: &Path, code: Range<u64>) -> impl Iterator<Item = (&str, u32)> {
        self.loader(object).map(|loader| rows(loader, code)).into_iter().flatten()
    }

    fn loader(&mut self, object: &Path) -> Option<&Loader> {
        self.objects
            .entry(object.to_owned())
            .or_insert_with(|| {
                Loader::new(object)
                    .inspect_err(|cause| {
                        tracing::warn!("frames in {} stay unnamed: {cause}", object.display())
                    })
                    .ok()
            })
            .as_ref()
    }

    fn frames_at(&mut self, address: &CodeAddress, given: &Frame) -> Vec<Frame> {
        if let Some(known) = self.frames.get(address) {
            return known.clone();
        }
        let mut frames =
            self.loader(&address.object).map_or(vec![], |loader| look_up(loader, address.offset));
        match frames.last_mut() {
            Some(outermost) => outermost.symbol = outermost.symbol.take().or(given.symbol.clone()),
            None => frames.push(given.clone()),
        }
        let at_address = |frame| self.complete(Frame { address: Some(address.clone()), ..frame });
        let frames: Vec<_> = frames.into_iter().map(at_address).collect();
        self.frames.insert(address.clone(), frames.clone());
        frames
    }

    fn complete(&mut self, mut frame: Frame) -> Frame {
        frame.function = frame.symbol.as_deref().map(|symbol| {
            demangle::short_name(symbol)
                .unwrap_or_else(|| addr2line::demangle_auto(symbol.into(), None).into())
        });
        if let Some(mut file) = frame.file.take() {
            if let Some((real, line)) = mixin_site(&file) {
                (file, frame.line) = (real, Some(line));
            }
            let root = &self.root;
            let (file, owner) = self.files.entry(file).or_insert_with_key(|file| classify(file, root));
            (frame.file, frame.owner) = (Some(file.clone()), *owner);
        }
        frame
    }
}

fn rows(loader: &Loader, code: Range<u64>) -> impl Iterator<Item = (&str, u32)> {
    let rows = loader.find_location_range(code.start, code.end).into_iter().flatten();
    rows.filter_map(|(_, _, place)| place.file.zip(place.line.filter(|&line| line > 0)))
}

/// Innermost first.
fn look_up(loader: &Loader, offset: u64) -> Vec<Frame> {
    let mut frames = vec![];
    let mut found = loader.find_frames(offset).ok();
    while let Some(Ok(Some(frame))) = found.as_mut().map(|found| found.next()) {
        let place = frame.location.as_ref();
        frames.push(Frame {
            symbol: frame.function.as_ref().and_then(|name| Some(name.raw_name().ok()?.into_owned())),
            file: place.and_then(|place| place.file).map(PathBuf::from),
            line: place.and_then(|place| place.line).filter(|&line| line > 0),
            ..Frame::default()
        });
    }
    // Some instructions, such as the jump that closes a loop, have no line. They go with the one before.
    if let (Some(innermost @ Frame { line: None, .. }), Some(symbol)) =
        (frames.first_mut(), loader.find_symbol_info(offset))
        && let Some((file, line)) = rows(loader, symbol.address()..offset).last()
    {
        (innermost.file, innermost.line) = (Some(file.into()), Some(line));
    }
    if frames.is_empty() {
        frames.push(Frame::default());
    }
    // Debug information may hold only the unqualified name.
    if let (Some(outermost), Some(symbol)) = (frames.last_mut(), loader.find_symbol(offset)) {
        outermost.symbol = Some(symbol.to_owned());
    }
    frames
}

/// Compilers put the code of a string mixin in a file that does not exist, `cart.d-mixin-41`.
fn mixin_site(file: &Path) -> Option<(PathBuf, u32)> {
    let (real, lines) = file.to_str()?.split_once("-mixin-")?;
    Some((real.into(), lines.split('-').next()?.parse().ok()?))
}

fn classify(file: &Path, root: &Path) -> (PathBuf, Owner) {
    let is_plain = file.starts_with(root) && !file.components().any(|part| part == Component::ParentDir);
    let resolved = if is_plain { None } else { file.canonicalize().ok().filter(|_| file.is_absolute()) };
    let file: PathBuf = resolved.unwrap_or_else(|| file.components().collect());
    let is_library = |folder: &Path| {
        folder.join("std/stdio.d").exists()
            || folder.join("object.d").exists() && folder.join("core/memory.d").exists()
    };
    let is_users = file.is_absolute()
        && file.is_file()
        && !file.to_string_lossy().contains("dub_test_root")
        && !file.ancestors().skip(1).any(is_library);
    let shown = file.strip_prefix(root).unwrap_or(&file).to_owned();
    (shown, if is_users { Owner::User } else { Owner::Runtime })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::files::write_file;

    #[test]
    fn code_from_a_mixin_is_placed_at_the_mixin() {
        assert_eq!(mixin_site(Path::new("a/cart.d-mixin-41-mixin-43")), Some(("a/cart.d".into(), 41)));
        assert_eq!(mixin_site(Path::new("my-mixin-library/cart.d")), None);
    }

    #[test]
    fn only_existing_files_outside_the_toolchain_are_the_users() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for file in ["shop/source/object.d", "dep/dep.d", "import/std/stdio.d", "import/std/range/package.d"]
        {
            write_file(&top.join(file), "").unwrap();
        }
        let classify = |file: &str| classify(&top.join(file), &top.join("shop"));
        assert_eq!(classify("shop/./source/object.d"), ("source/object.d".into(), Owner::User));
        assert_eq!(classify("shop/../dep/dep.d"), (top.join("dep/dep.d"), Owner::User));
        assert_eq!(classify("import/std/range/package.d").1, Owner::Runtime);
        assert_eq!(classify("shop/rt/minfo.d").1, Owner::Runtime);
    }
}
