//! Reads the reports of ASan, LSan and TSan, from GCC's runtimes or compiler-rt, symbolized or not.

mod describe;
pub(super) mod frame;
#[cfg(test)]
mod tests;

use crate::model::finding::{Finding, Frame};

/// Every finding in `text`, which may hold other output too and may be cut short.
pub(super) fn parse(text: &str) -> Vec<Finding> {
    let text = console::strip_ansi_codes(text);
    let mut reports: Vec<Report> = vec![];
    let mut open = false;
    for line in text.lines() {
        if let Some(report) = Report::starting_at(line) {
            reports.push(report);
            open = true;
        } else if ends_report(line) {
            open = false;
        } else if let Some(report) = reports.last_mut().filter(|_| open) {
            report.push(line);
        }
    }
    reports.iter().flat_map(describe::findings).collect()
}

/// `report` with a name, file and line for each frame that has only an address. `resolve` supplies those, with
/// one frame for each inlined call.
pub(super) fn symbolized(report: &str, mut resolve: impl FnMut(Frame) -> Vec<Frame>) -> String {
    let mut text = String::new();
    for line in report.split_inclusive('\n') {
        let bare = frame::parse(line).filter(|frame| frame.address.is_some() && frame.symbol.is_none());
        let (Some(frame), Some((number_and_pc, object))) = (bare, line.split_once(" (")) else {
            text += line;
            continue;
        };
        for Frame { function, file, line, .. } in resolve(frame) {
            let name = function.map(|name| format!(" in {name}")).unwrap_or_default();
            let place = file.zip(line).map(|(file, line)| format!(" {}:{line}", file.display()));
            let (start, place) = (number_and_pc.trim_end(), place.unwrap_or_default());
            text += &format!("{start}{name}{place} ({}\n", object.trim_end());
        }
    }
    text
}

/// The line in which a sanitizer says that it has itself failed, so that what ran was not checked.
pub(super) fn fatal(text: &str) -> Option<String> {
    const SIGNS: [&str; 9] = [
        "CHECK failed",
        "has encountered a fatal error",
        "FATAL: ",
        "Sanitizer failed to ",
        "nested bug in the same thread",
        "Shadow memory range interleaves",
        "runtime does not come first",
        "incompatible ASan runtimes",
        "ERROR: Flag parsing failed",
    ];
    let text = console::strip_ansi_codes(text);
    let from_tool = |line: &&str| line.starts_with("==") || line.contains("Sanitizer");
    let failed =
        |line: &&str| SIGNS.iter().any(|sign| line.contains(sign)) || line.contains("Sanitizer: failed to ");
    text.lines().filter(from_tool).find(failed).map(|line| without_pid(line).to_owned())
}

#[derive(Clone, Copy, PartialEq)]
enum Sanitizer {
    Address,
    Leak,
    Thread,
}

/// One report, split into its lines of prose and the frames under each.
struct Report<'a> {
    tool: Sanitizer,
    /// What follows the tool's name on the first line.
    title: &'a str,
    /// Never empty: the first is the title's own.
    sections: Vec<Section<'a>>,
}

/// A line of prose and the stack that it introduces, if any.
struct Section<'a> {
    heading: &'a str,
    frames: Vec<Frame>,
    raw: String,
}

impl<'a> Report<'a> {
    fn starting_at(line: &'a str) -> Option<Self> {
        let (before, title) = line.split_once("Sanitizer: ")?;
        let (level, name) = before.rsplit_once(' ')?;
        let tool = match name {
            "Address" => Sanitizer::Address,
            "Leak" => Sanitizer::Leak,
            "Thread" => Sanitizer::Thread,
            _ => return None,
        };
        let is_report =
            level.ends_with("ERROR:") || (tool == Sanitizer::Thread && level.ends_with("WARNING:"));
        let title = title.trim();
        let first = Section { heading: title, frames: vec![], raw: format!("{line}\n") };
        is_report.then(|| Self { tool, title, sections: vec![first] })
    }

    fn push(&mut self, line: &'a str) {
        let frame = frame::parse(line);
        let heading = without_pid(line);
        if frame.is_none() && !heading.is_empty() {
            self.sections.push(Section { heading, frames: vec![], raw: String::new() });
        }
        if let Some(section) = self.sections.last_mut() {
            section.frames.extend(frame);
            section.raw.extend([line, "\n"]);
        }
    }

    fn headings(&self) -> impl Iterator<Item = &'a str> {
        self.sections.iter().map(|section| section.heading)
    }
}

/// Our runtime takes the `SUMMARY:` line away in order to count reports, so no report depends on one.
fn ends_report(line: &str) -> bool {
    const ENDS: [&str; 5] = ["SUMMARY: ", "==================", "-----", "Shadow bytes around", "ABORTING"];
    ENDS.iter().any(|end| without_pid(line).starts_with(end))
}

/// Strips the `==1234==` that starts some lines, and indentation.
fn without_pid(line: &str) -> &str {
    let tagged = line.strip_prefix("==").and_then(|rest| rest.split_once("=="));
    tagged.filter(|(pid, _)| pid.parse::<u32>().is_ok()).map_or(line, |(_, rest)| rest).trim()
}
