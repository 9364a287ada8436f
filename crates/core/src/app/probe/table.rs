//! What `dub-sancaps` prints.

use std::fmt::Write;

use serde::Serialize;

use super::Capability;
use crate::checker::Unsupported;
use crate::dlang::toolchain::Compiler;
use crate::model::checker::Checker;
use crate::report::finding::Style;
use crate::report::human::remark;
use crate::report::json;

#[derive(Serialize)]
pub(super) struct CapabilityTable {
    pub schema: u32,
    pub exit_code: u8,
    pub checkers: Vec<Row>,
    pub errors: Vec<String>,
    /// Always true, since we build only for systems where all of this has been tried.
    pub verified: bool,
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    pub name: &'static str,
    pub status: RowStatus,
    compiler: Option<String>,
    finds: Option<&'static str>,
    halts: Option<bool>,
    slowdown: Option<&'static str>,
    pub reason: Option<String>,
    remedy: Option<String>,
    detail: Option<String>,
    unchecked: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RowStatus {
    Works,
    Skipped,
    #[default]
    Unavailable,
}

impl Row {
    pub(super) fn of(checker: Checker, compiler: &Compiler, capability: Capability) -> Self {
        let policy = checker.definition();
        let row = Self {
            name: checker.name(),
            compiler: Some(compiler.to_string()),
            finds: Some(policy.finds),
            halts: Some(policy.halts),
            slowdown: Some(policy.slowdown),
            ..Self::default()
        };
        match capability {
            Capability::Works(unchecked) => Self { status: RowStatus::Works, unchecked, ..row },
            Capability::Never(reason) => Self { status: RowStatus::Skipped, reason: Some(reason), ..row },
            Capability::Broken(error) => {
                Self { reason: Some(error.message), remedy: error.help, detail: error.detail, ..row }
            }
        }
    }

    pub(super) fn of_unsupported(unsupported: &Unsupported, reason: &str) -> Self {
        let reason = Some(format!("{}: {reason}", unsupported.title));
        Self { name: unsupported.name, reason, remedy: Some(unsupported.instead.into()), ..Self::default() }
    }
}

impl CapabilityTable {
    pub(super) fn new(checkers: Vec<Row>) -> Self {
        Self { schema: json::SCHEMA, exit_code: 0, checkers, errors: vec![], verified: true }
    }

    pub(super) fn draw(&self, style: Style) -> String {
        let mut text = String::new();
        for row in &self.checkers {
            let state = match row.status {
                RowStatus::Works => style.paint().green().apply_to("works"),
                RowStatus::Skipped => style.paint().yellow().apply_to("skipped"),
                RowStatus::Unavailable => style.paint().red().apply_to("unavailable"),
            };
            let with = row.compiler.as_ref().map_or(String::new(), |compiler| format!(" with {compiler}"));
            let _ = writeln!(text, "{:<10}{state}{with}", style.paint().bold().apply_to(row.name));
            let policy = row.halts.zip(row.slowdown).map(|(halts, slowdown)| {
                format!(
                    "{} a finding; usually {slowdown} slower",
                    if halts { "a test halts at" } else { "a test continues after" }
                )
            });
            let facts = [("finds", row.finds), ("policy", policy.as_deref()), ("why", row.reason.as_deref())];
            let facts = facts
                .into_iter()
                .chain([("detail", row.detail.as_deref()), ("advice", row.remedy.as_deref())]);
            let inner = Style { width: style.width.saturating_sub(2), color: false, ..style };
            for (label, fact) in
                facts.chain(row.unchecked.iter().map(|what| ("unchecked", Some(what.as_str()))))
            {
                text.extend(fact.map(|fact| textwrap::indent(&remark(label, fact, inner), "  ")));
            }
        }
        text
    }
}
