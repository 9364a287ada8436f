//! Edits `dub.json`. A new member goes straight after the last value, so a trailing comma stays last.

use std::collections::HashMap;
use std::ops::Range;

use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner};

use super::layout::{Layout, indent_at, without_first_line_end};
use super::template::{BLANK_SEAL, TEMPLATES, Template};
use super::{DEEPEST, Editor, Flaw, TemplateStep};

pub(super) fn plan(editor: &mut Editor) -> Result<(), Flaw> {
    let Value::Object(root) = parse(editor.text)? else {
        return Err(Flaw::new(0, "a recipe must be a JSON object"));
    };
    plan_package(editor, &root)?;
    let listed = member(&root, "subPackages").and_then(|member| member.value.as_array());
    for sub_package in listed.iter().flat_map(|list| &list.elements) {
        editor.edited.has_sub_packages = true;
        match sub_package {
            Value::StringLit(folder) => editor.edited.sub_packages.push(folder.value.to_string()),
            Value::Object(package) if editor.workspace => plan_package(editor, package)?,
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn text_to_paste() -> String {
    let layout = Layout::of("");
    let types: Vec<_> = TEMPLATES.iter().map(|template| render(template, None, "", layout, "\t")).collect();
    layout.block("\"buildTypes\": {", &types, ",", "")
}

pub(super) fn dependencies(text: &str) -> Result<Vec<String>, Flaw> {
    let root = parse(text)?;
    let (mut pending, mut found) = (vec![("", &root)], vec![]);
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Array(list) => pending.extend(list.elements.iter().map(|element| (key, element))),
            Value::Object(object) => {
                let dependencies = object.properties.iter().filter(|_| key == "dependencies");
                found.extend(dependencies.map(|member| member.name.as_str().to_owned()));
                pending.extend(object.properties.iter().map(|member| (member.name.as_str(), &member.value)))
            }
            _ => {}
        }
    }
    Ok(found)
}

fn parse(text: &str) -> Result<Value<'_>, Flaw> {
    let flaw = |error: ParseError| Flaw::new(error.range().start, error.kind().to_string().to_lowercase());
    let (mut scanner, mut depth) = (Scanner::new(text, &Default::default()), 0usize);
    while let Some(token) = scanner.scan().map_err(flaw)? {
        match token {
            Token::OpenBrace | Token::OpenBracket if depth == DEEPEST => {
                return Err(Flaw::too_deep(scanner.token_start()));
            }
            Token::OpenBrace | Token::OpenBracket => depth += 1,
            Token::CloseBrace | Token::CloseBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let options =
        ParseOptions { allow_comments: false, allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &options).map_err(flaw)?;
    parsed.value.ok_or_else(|| Flaw::new(0, "the file is empty"))
}

fn plan_package(editor: &mut Editor, package: &Object) -> Result<(), Flaw> {
    let (text, layout) = (editor.text, editor.layout);
    let last =
        package.properties.last().ok_or_else(|| Flaw::new(package.start(), "this package has no name"))?;
    let holder = member(package, "buildTypes");
    let types = holder.map(object).transpose()?;
    let members = types.map_or(&[][..], |types| &types.properties);
    let own = types.and_then(|types| member(types, "unittest")).map(object).transpose()?;
    let outer = indent_at(text, holder.unwrap_or(last).start()).unwrap_or_default();
    let inner = format!("{outer}{}", layout.step);

    let (mut added, mut deleted) = (vec![], vec![]);
    for template in TEMPLATES.iter() {
        let found: Vec<_> =
            members.iter().filter(|member| member.name.as_str() == template.name).map(span).collect();
        match editor
            .step(template, &found, |carry| render(template, own.filter(|_| carry), text, layout, &inner))
        {
            TemplateStep::Nothing => {}
            TemplateStep::Append(member) => added.push(member),
            TemplateStep::Delete(span) => deleted.push(span),
        }
    }

    let line_end = layout.line_end;
    if !added.is_empty() {
        let (at, addition) = match (types, members.last()) {
            (_, Some(last)) => {
                (last.end(), added.iter().map(|new| format!(",{line_end}{inner}{new}")).collect())
            }
            // The blank line records that the empty object was the user's, and is to stay.
            (Some(empty), None) => {
                let block = layout.block(line_end, &added, ",", outer);
                (empty.start() + 1, block[..block.len() - 1].to_owned())
            }
            (None, None) => {
                let block = layout.block("\"buildTypes\": {", &added, ",", outer);
                (last.end(), format!(",{line_end}{outer}{block}"))
            }
        };
        editor.splices.push((at..at, addition));
    }
    if let (Some(holder), Some(types), false) = (holder, types, deleted.is_empty()) {
        let inside = types.start() + 1..types.end() - 1;
        let cuts = if deleted.len() < members.len() {
            cuts(types, &deleted)
        } else if without_first_line_end(&text[inside.clone()]).and_then(without_first_line_end).is_some() {
            let tail = &text[members[members.len() - 1].end()..inside.end];
            let original =
                without_first_line_end(tail).and_then(|tail| tail.strip_prefix(outer)).unwrap_or("");
            std::iter::once(inside.start..inside.end - original.len()).collect()
        } else {
            cuts(package, &[span(holder)])
        };
        editor.splices.extend(cuts.into_iter().map(|cut| (cut, String::new())));
    }
    Ok(())
}

/// What to cut so that the members at `spans` go, each with one comma.
fn cuts(object: &Object, spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let members = &object.properties;
    let goes = |member: &ObjectProp| spans.contains(&span(member));
    let first_kept = members.iter().position(|member| !goes(member)).unwrap_or(0);
    let later = members[first_kept..].windows(2).filter(|pair| goes(&pair[1]));
    let leading = members[0].start()..members[first_kept].start();
    later.map(|pair| pair[0].end()..pair[1].end()).chain([leading]).collect()
}

fn render(template: &Template, own: Option<&Object>, text: &str, layout: Layout, indent: &str) -> String {
    // Of two members with one name, dub uses the last.
    let members = || own.iter().flat_map(|own| &own.properties);
    let mut carried: HashMap<_, _> = members().map(|member| (member.name.as_str(), member)).collect();
    let mut ours = vec![];
    for setting in template.settings(own.is_some()) {
        let key = setting.key();
        let theirs = carried.remove(key.as_str()).and_then(|member| member.value.as_array());
        let theirs = theirs.iter().flat_map(|list| &list.elements);
        let mut values: Vec<_> = theirs.map(|value| text[span(value)].to_owned()).collect();
        for value in setting.values.iter().map(|value| format!("\"{value}\"")) {
            values.extend(Some(value).filter(|value| !values.contains(value)));
        }
        ours.push(format!("\"{key}\": [{}]", values.join(", ")));
    }
    // JSON has no comments, and dub warns of unknown keys, so the seal is a platform that does not exist.
    let seal = own.map(|_| format!("\"dflags-{BLANK_SEAL}\": []"));
    let others = members().filter_map(|member| carried.remove(member.name.as_str()));
    let lines: Vec<_> =
        seal.into_iter().chain(others.map(|member| text[span(member)].to_owned())).chain(ours).collect();
    layout.block(&format!("\"{}\": {{", template.name), &lines, ",", indent)
}

fn member<'a>(object: &'a Object<'a>, name: &str) -> Option<&'a ObjectProp<'a>> {
    object.properties.iter().rfind(|member| member.name.as_str() == name)
}

fn object<'a>(member: &'a ObjectProp<'a>) -> Result<&'a Object<'a>, Flaw> {
    let cause = || format!("\"{}\" must be an object", member.name.as_str());
    member.value.as_object().ok_or_else(|| Flaw::new(member.value.start(), cause()))
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}
