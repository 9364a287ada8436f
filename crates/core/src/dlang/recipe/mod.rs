//! Adds our `san-*` build types to the text of a dub recipe, and takes them out again.
//!
//! Every edit is a splice at a place that a parser found, so no other byte changes.

mod json;
mod layout;
mod sdl;
mod sdl_syntax;
pub(crate) mod template;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};

use layout::Layout;
use template::Template;

/// The files that make a folder a package, in dub's order of preference.
pub(crate) const RECIPE_NAMES: [&str; 3] = ["dub.json", "dub.sdl", "package.json"];

const DEEPEST: usize = 128;

/// The recipe that dub would read in `folder`.
pub(crate) fn find(folder: &Path) -> Option<PathBuf> {
    RECIPE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecipeFormat {
    Sdl,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecipeChange {
    Add,
    Remove,
}

/// A recipe after an action.
#[derive(Debug, Default)]
pub(crate) struct Edited {
    pub text: String,
    /// The `san-*` types that were left alone, because the user wrote or changed them.
    pub kept: Vec<&'static str>,
    pub has_sub_packages: bool,
    /// The folders of the sub-packages that have recipes of their own.
    pub sub_packages: Vec<String>,
}

/// Why a text cannot be edited, and the byte at which that shows.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Flaw {
    pub offset: usize,
    pub cause: String,
}

impl Flaw {
    pub(crate) fn new(offset: usize, cause: impl Into<String>) -> Self {
        Self { offset, cause: cause.into() }
    }

    fn too_deep(offset: usize) -> Self {
        Self::new(offset, format!("it is nested more than {DEEPEST} levels deep"))
    }
}

impl RecipeFormat {
    pub(crate) fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|extension| extension == "sdl") { Self::Sdl } else { Self::Json }
    }

    /// Applies `action` to the package and, with `workspace`, to its inline sub-packages.
    pub(crate) fn edit(self, text: &str, action: RecipeChange, workspace: bool) -> Result<Edited, Flaw> {
        let body = text.strip_prefix('\u{feff}').unwrap_or(text);
        let bom = &text[..text.len() - body.len()];
        let mut editor = Editor {
            text: body,
            layout: Layout::of(body),
            action,
            workspace,
            splices: vec![],
            edited: Edited { text: bom.to_owned(), ..Edited::default() },
        };
        let planned = match self {
            Self::Sdl => sdl::plan(&mut editor),
            Self::Json => json::plan(&mut editor),
        };
        planned.map_err(|flaw| Flaw { offset: flaw.offset + bom.len(), ..flaw })?;
        Ok(editor.finish())
    }

    /// The name of every dependency in `text`, in whichever configuration or sub-package.
    pub(crate) fn dependencies(self, text: &str) -> Result<Vec<String>, Flaw> {
        let text = text.trim_start_matches('\u{feff}');
        match self {
            Self::Sdl => sdl::dependencies(text),
            Self::Json => json::dependencies(text),
        }
    }

    /// The types as they would be pasted into a recipe by hand.
    pub(crate) fn text_to_paste(self) -> String {
        match self {
            Self::Sdl => sdl::text_to_paste(),
            Self::Json => json::text_to_paste(),
        }
    }
}

/// Collects the splices that a format plans.
struct Editor<'a> {
    text: &'a str,
    layout: Layout<'a>,
    action: RecipeChange,
    workspace: bool,
    splices: Vec<(Range<usize>, String)>,
    edited: Edited,
}

/// What is to be done about one type in one package.
enum TemplateStep {
    Nothing,
    Append(String),
    Delete(Range<usize>),
}

impl Editor<'_> {
    /// `found` holds the package's definitions of this type. `render` writes it with or without the
    /// settings of the package's `unittest` type.
    fn step(
        &mut self,
        template: &Template,
        found: &[Range<usize>],
        render: impl Fn(bool) -> String,
    ) -> TemplateStep {
        let wanted = template::seal(&render(true));
        let is_ours = |text| template::same(text, &render(false)) || template::is_sealed(text);
        match (found, self.action) {
            ([], RecipeChange::Add) => return TemplateStep::Append(wanted),
            ([], RecipeChange::Remove) => {}
            ([span], action) if is_ours(&self.text[span.clone()]) => match action {
                RecipeChange::Remove => return TemplateStep::Delete(span.clone()),
                RecipeChange::Add if template::same(&self.text[span.clone()], &wanted) => {}
                RecipeChange::Add => self.splices.push((span.clone(), wanted)),
            },
            _ => self.edited.kept.push(template.name),
        }
        TemplateStep::Nothing
    }

    fn finish(mut self) -> Edited {
        self.splices.sort_by_key(|(span, _)| span.start);
        let mut copied = 0;
        for (span, replacement) in self.splices {
            self.edited.text += &self.text[copied..span.start.max(copied)];
            self.edited.text += &replacement;
            copied = span.end.max(copied);
        }
        self.edited.text += &self.text[copied..];
        self.edited
    }
}
