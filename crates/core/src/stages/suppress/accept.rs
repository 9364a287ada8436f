//! `--accept`: appends entries to `dub-sanitize.toml`, keeping its comments.

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::{KEY, Suppression};

/// `text`, which is a valid configuration, with `entries` after those that it has.
pub(crate) fn append(text: &str, entries: &[Suppression]) -> String {
    let mut parsed: DocumentMut = text.parse().expect("the file has been read once");
    if let Some(list) = parsed.get_mut(KEY).and_then(Item::as_array_mut) {
        list.extend(entries.iter().map(|entry| table(entry).into_inline_table()));
        // toml_edit writes no BOM, and ends every line with a bare line feed.
        let bom = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        return bom.to_owned() + &with_line_ends_of(text, &parsed.to_string());
    }
    // Tables can follow anything, so no byte of the user's needs to change.
    let mut added = DocumentMut::new();
    added[KEY] = ArrayOfTables::from_iter(entries.iter().map(table)).into();
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    text.to_owned() + &with_line_ends_of(text, &format!("{gap}{added}"))
}

fn table(entry: &Suppression) -> Table {
    let category = serde_json::to_value(entry.category).expect("a category is a word");
    let mut table = Table::new();
    table["category"] = value(category.as_str().unwrap_or_default());
    table["stack"] = value(calls(&entry.stack));
    if !entry.other.is_empty() {
        table["other"] = value(calls(&entry.other));
    }
    if let Some(places) = entry.places {
        table["places"] = value(places as i64);
    }
    if let Some(repeats) = entry.repeats {
        table["repeats"] = value(repeats as i64);
    }
    table["reason"] = value(&entry.reason);
    table
}

/// One to a line, when there are several.
fn calls(calls: &[String]) -> Array {
    let mut array = Array::from_iter(calls);
    if calls.len() > 1 {
        array.iter_mut().for_each(|call| call.decor_mut().set_prefix("\n    "));
        array.set_trailing_comma(true);
        array.set_trailing("\n");
    }
    array
}

fn with_line_ends_of(model: &str, text: &str) -> String {
    if model.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
}
