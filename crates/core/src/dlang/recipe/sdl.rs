//! Edits `dub.sdl`. A type goes last in its package, after a blank line, and takes that line with it.

use super::layout::{Layout, indent_at, without_last_line_end};
use super::sdl_syntax::{self, Tag};
use super::template::{BLANK_SEAL, Setting, TEMPLATES, Template};
use super::{Editor, Flaw, TemplateStep};

pub(super) fn plan(editor: &mut Editor) -> Result<(), Flaw> {
    let root = sdl_syntax::parse(editor.text)?;
    plan_package(editor, &root, "");
    for sub_package in root.children.iter().filter(|tag| tag.name == "subPackage") {
        editor.edited.has_sub_packages = true;
        if let Some(folder) = sub_package.values.first() {
            editor.edited.sub_packages.push(folder.replace('\\', "/"));
        } else if let Some(last) = sub_package.children.last().filter(|_| editor.workspace) {
            let indent = indent_at(editor.text, last.span.start);
            plan_package(editor, sub_package, indent.unwrap_or(editor.layout.step));
        }
    }
    Ok(())
}

pub(super) fn text_to_paste() -> String {
    let types = TEMPLATES.iter().map(|template| render(template, None, Layout::of(""), ""));
    types.collect::<Vec<_>>().join("\n")
}

pub(super) fn dependencies(text: &str) -> Result<Vec<String>, Flaw> {
    let (mut pending, mut found) = (vec![sdl_syntax::parse(text)?], vec![]);
    while let Some(tag) = pending.pop() {
        if tag.name == "dependency" {
            found.extend(tag.values);
        }
        pending.extend(tag.children);
    }
    Ok(found)
}

fn plan_package(editor: &mut Editor, package: &Tag, indent: &str) {
    let (text, layout) = (editor.text, editor.layout);
    let types = |name: &'static str| {
        package.children.iter().filter(move |tag| {
            tag.name == "buildType" && tag.values.first().is_some_and(|first| first == name)
        })
    };
    // Of two definitions, dub uses the last.
    let own: Option<Vec<&str>> = types("unittest")
        .next_back()
        .map(|own| own.children.iter().map(|tag| &text[tag.span.clone()]).collect());
    for template in TEMPLATES.iter() {
        let found: Vec<_> = types(template.name).map(|tag| tag.span.clone()).collect();
        let write = |carry| render(template, own.as_deref().filter(|_| carry), layout, indent);
        match editor.step(template, &found, write) {
            TemplateStep::Nothing => {}
            TemplateStep::Append(block) => {
                let gap = layout.line_end.repeat(2);
                editor.splices.push((package.append_at..package.append_at, format!("{gap}{indent}{block}")));
            }
            TemplateStep::Delete(span) => {
                let line_start = text[..span.start].trim_end_matches([' ', '\t']);
                let previous = without_last_line_end(line_start).unwrap_or(line_start);
                // Our own gap first: a carriage return of the user's before it is no part of a line end.
                let before_gap = line_start.strip_suffix(&layout.line_end.repeat(2));
                let start = before_gap.or(without_last_line_end(previous)).unwrap_or(previous).len();
                editor.splices.push((start..span.end, String::new()));
            }
        }
    }
}

fn render(template: &Template, carried: Option<&[&str]>, layout: Layout, indent: &str) -> String {
    let mut lines = vec![];
    if let Some(carried) = carried {
        lines.push(format!("// follows the \"unittest\" type until it is edited: {BLANK_SEAL}"));
        lines.extend(carried.iter().map(|line| line.to_string()));
    }
    lines.extend(template.settings(carried.is_some()).iter().map(line));
    layout.block(&format!("buildType \"{}\" {{", template.name), &lines, "", indent)
}

fn line(setting: &Setting) -> String {
    let platform = setting.platform.map(|platform| format!(" platform=\"{platform}\"")).unwrap_or_default();
    format!("{} \"{}\"{platform}", setting.name, setting.values.join("\" \""))
}
