//! Parses the file, and turns each mistake into its place and the nearest thing that was meant.

use std::ops::Range;
use std::path::Path;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml_edit::{Item, Key, Value};

use super::Config;
use crate::app::options::{Declaration, Options, Shape};
use crate::base::document::{Document, shown};
use crate::base::error::{Error, Result};
use crate::model::checker::Checker;
use crate::stages::suppress::{self, Suppression};

pub(super) fn read(document: &Document) -> Result<Config> {
    let reader = Reader { document };
    let parsed = toml_edit::Document::parse(&document.text)
        .map_err(|error| reader.mistake(error.span(), error.message()))?;
    let mut top = parsed.as_table().clone();
    let mut config = Config::default();
    let checkers = Checker::all();

    if let Some(item) = top.remove("kinds") {
        config.kinds = Some(reader.kinds(item)?);
    }
    if let Some(item) = top.remove(suppress::KEY) {
        config.entries = reader.entries(item)?;
    }
    for &checker in &checkers {
        if let Some(item) = top.remove(checker.name()) {
            config.per_checker.insert(checker, reader.options(item, &[])?);
        }
    }
    let taken: Vec<_> =
        checkers.iter().map(|checker| checker.name()).chain(["kinds", suppress::KEY]).collect();
    config.general = reader.options(Item::Table(top), &taken)?;
    Ok(config)
}

struct Reader<'a> {
    document: &'a Document,
}

impl Reader<'_> {
    fn kinds(&self, item: Item) -> Result<Vec<Checker>> {
        let (span, names) = (item.span(), Vec::from_iter(Checker::SANITIZERS.iter().map(|kind| kind.name())));
        let mut kinds = vec![];
        for name in self.value::<Vec<String>>(item)? {
            let kind = Checker::SANITIZERS.iter().copied().find(|kind| kind.name() == name);
            let kind = kind.ok_or_else(|| self.unknown(span.clone(), "kind", &name, &names))?;
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        if kinds.is_empty() {
            return Err(self.mistake(span, "`kinds` must name at least one kind"));
        }
        Ok(kinds)
    }

    fn entries(&self, item: Item) -> Result<Vec<Suppression>> {
        let spans: Vec<_> = match &item {
            Item::ArrayOfTables(tables) => tables.iter().map(|table| table.span()).collect(),
            _ => item.as_array().into_iter().flatten().map(|value| value.span()).collect(),
        };
        let mut entries: Vec<Suppression> = self.value(item)?;
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', self.document.text.as_bytes()).collect();
        let name = shown(&self.document.path);
        for (entry, span) in entries.iter_mut().zip(spans) {
            entry.check().map_err(|cause| self.mistake(span.clone(), cause))?;
            let start = span.unwrap_or_default().start;
            entry.place = format!("{name}:{}", line_ends.partition_point(|&end| end < start) + 1);
        }
        Ok(entries)
    }

    /// `also` holds the keys that are right in this table, and have been taken out of it.
    fn options(&self, item: Item, also: &[&str]) -> Result<Options> {
        let Some(table) = item.as_table_like() else {
            return Err(self.mistake(item.span(), "expected a table"));
        };
        let declarations = Options::declarations();
        let mut options = Options::default();
        for (key, value) in table.iter() {
            let Some(declaration) = declarations.iter().find(|declaration| declaration.key == Some(key))
            else {
                let keys = declarations.iter().filter_map(|declaration| declaration.key);
                let known: Vec<_> = keys.chain(also.iter().copied()).collect();
                return Err(self.unknown(table.key(key).and_then(Key::span), "key", key, &known));
            };
            self.set(&mut options, declaration, value)?;
        }
        let skip = item.get("skip").and_then(Item::span);
        if options.skip.iter().any(String::is_empty) {
            return Err(self.mistake(skip, "an empty filter would skip every test"));
        }
        let folder = self.document.path.parent().unwrap_or(Path::new(""));
        options.suppressions.iter_mut().for_each(|file| *file = folder.join(&file));
        Ok(options)
    }

    fn set(&self, options: &mut Options, declaration: &Declaration, item: &Item) -> Result<()> {
        let values: Vec<&Value> = match (declaration.shape(), item.as_value()) {
            (Shape::List, Some(Value::Array(list))) => list.iter().collect(),
            (Shape::List, _) => {
                return Err(self.mistake(item.span(), "expected a list, such as [\"one\", \"two\"]"));
            }
            (_, Some(value)) if !value.is_array() && !value.is_inline_table() => vec![value],
            _ => return Err(self.mistake(item.span(), "expected a single value")),
        };
        let words: Vec<_> = declaration.choices().into_iter().map(|(word, _)| word).collect();
        for value in values {
            let text = match value {
                Value::String(text) => text.value().clone(),
                Value::Integer(number) => number.value().to_string(),
                _ => self.document.text[value.span().unwrap_or_default()].to_owned(),
            };
            if !words.is_empty() && !words.contains(&text.as_str()) {
                return Err(self.unknown(value.span(), "value", &text, &words));
            }
            declaration
                .set(options, text.as_ref())
                .map_err(|expected| self.mistake(value.span(), &expected))?;
        }
        Ok(())
    }

    fn value<T: DeserializeOwned>(&self, item: Item) -> Result<T> {
        let span = item.span();
        let value = item.into_value().expect("a parsed item is not empty");
        T::deserialize(value.into_deserializer()).map_err(|error| {
            let (span, message) = (error.span().or(span), error.message());
            // serde has the right names only in its message: unknown field `a`, expected one of `b`, `c`.
            let names: Vec<_> = message.split('`').skip(1).step_by(2).collect();
            match message.split(" `").next() {
                Some("unknown field") => self.unknown(span, "key", names[0], &names[1..]),
                Some("unknown variant") => self.unknown(span, "value", names[0], &names[1..]),
                _ => self.mistake(span, &message.replace("usize", "a number")),
            }
        })
    }

    fn mistake(&self, span: Option<Range<usize>>, message: &str) -> Error {
        self.document.error_at(span.unwrap_or_default().start, message.trim_end())
    }

    fn unknown(&self, span: Option<Range<usize>>, what: &str, name: &str, known: &[&str]) -> Error {
        let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let help = match nearest.filter(|nearest| likeness(nearest) > 0.75) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("the {what}s here are {}", known.join(", ")),
        };
        self.document
            .error_at(span.unwrap_or_default().start, &format!("unknown {what} `{name}`"))
            .with_help(help)
    }
}
