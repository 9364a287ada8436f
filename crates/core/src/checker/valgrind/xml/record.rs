//! The contents of one `<error>` or `<fatal_signal>` element, not yet interpreted.

use std::path::PathBuf;

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

use crate::model::finding::Frame;

#[derive(Default)]
pub(super) struct Record {
    pub is_signal: bool,
    /// The first is the description of the error itself.
    pub sections: Vec<XmlSection>,
    /// Every other element that holds text, by name.
    fields: Vec<(String, String)>,
}

/// A sentence and the stack that follows it, if any. DRD's named wrappers stand in for a sentence.
#[derive(Default)]
pub(super) struct XmlSection {
    pub heading: String,
    pub frames: Vec<Frame>,
}

const WRAPPERS: [&str; 4] =
    ["allocation_context", "other_segment_start", "other_segment_end", "first_observed_at"];

impl Record {
    /// Reads as far as `xml` is well formed.
    pub(super) fn read(xml: &str) -> Self {
        let mut record = Self { is_signal: xml.starts_with("<fatal_signal>"), ..Self::default() };
        let mut reader = Reader::from_str(xml);
        reader.config_mut().allow_dangling_amp = true;
        reader.config_mut().check_end_names = false;
        let mut text = String::new();
        let mut frame: Option<Frame> = None;
        loop {
            match reader.read_event() {
                Ok(Event::Start(tag)) => {
                    text.clear();
                    match tag.name().0 {
                        "frame" => frame = Some(Frame::default()),
                        // It repeats the stack, and comes last.
                        "suppression" => break,
                        "stack" if record.sections.last().is_none_or(|last| !last.frames.is_empty()) => {
                            record.begin("")
                        }
                        name if WRAPPERS.contains(&name) => record.begin(name),
                        _ => {}
                    }
                }
                Ok(Event::Text(part)) => text.push_str(&part),
                Ok(Event::GeneralRef(name)) => match name.resolve_char_ref() {
                    Ok(Some(character)) => text.push(character),
                    _ => text.push_str(resolve_xml_entity(&name).unwrap_or_default()),
                },
                Ok(Event::End(tag)) => {
                    match (tag.name().0, &mut frame) {
                        ("frame", _) => record.add_frame(frame.take()),
                        (name, Some(frame)) => fill(frame, name, &text),
                        (name, None) => record.add_text(name, text.trim()),
                    }
                    text.clear();
                }
                Ok(Event::Eof) | Err(_) => break,
                Ok(_) => {}
            }
        }
        record
    }

    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn headings(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|section| section.heading.as_str())
    }

    fn begin(&mut self, heading: &str) {
        self.sections.push(XmlSection { heading: heading.into(), frames: vec![] });
    }

    fn add_frame(&mut self, frame: Option<Frame>) {
        if let Some(section) = self.sections.last_mut() {
            section.frames.extend(frame);
        }
    }

    fn add_text(&mut self, name: &str, text: &str) {
        match name {
            // A later `what` only names the object inside `first_observed_at`.
            "what" if !self.sections.is_empty() => {}
            "what" | "auxwhat" | "text" => self.begin(text),
            _ if text.is_empty() => {}
            _ => self.fields.push((name.into(), text.into())),
        }
    }
}

/// `ip` is left out: it counts from wherever the object was loaded, which the report does not say.
fn fill(frame: &mut Frame, name: &str, text: &str) {
    match name {
        "fn" => frame.symbol = Some(text.into()),
        "dir" | "file" => frame.file.get_or_insert_with(PathBuf::new).push(text),
        "line" => frame.line = text.trim().parse().ok(),
        _ => {}
    }
}
