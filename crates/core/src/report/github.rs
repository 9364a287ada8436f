//! Annotations for GitHub Actions, which pins them to the lines of a pull request.

use super::finding::{describe, title};
use super::problem::{Checkout, problems};
use crate::base::text::{printable, printable_lines};
use crate::model::outcome::{CheckerStatus, Outcome};

/// One workflow command on each line. What kept tests from being checked comes first.
pub(crate) fn annotations(outcome: &Outcome) -> String {
    let checkout = Checkout::around(&outcome.root);
    let mut text = String::new();
    for error in &outcome.errors {
        text += &command("error", &[], &error.message);
    }
    for checker in outcome.checkers.iter().filter(|checker| checker.status != CheckerStatus::Ran) {
        let level = if checker.status == CheckerStatus::Skipped { "warning" } else { "error" };
        let title = ("title", format!("{} did not run", checker.name));
        text += &command(level, &[title], checker.reason.as_deref().unwrap_or_default());
    }
    for problem in problems(outcome) {
        let mut properties = vec![];
        if let Some((file, line)) = problem.place {
            properties.push(("file", checkout.path(file).to_string_lossy().into_owned()));
            properties.push(("line", line.to_string()));
        }
        properties.push(("title", format!("{} ({})", problem.kind, problem.checker.name())));
        let message = match problem.finding {
            Some(finding) => describe(finding, &problem.tests, &outcome.root),
            None => format!("{}\n{}", title(problem.tests[0]), problem.message),
        };
        text += &command("error", &properties, &message);
    }
    text
}

fn command(level: &str, properties: &[(&str, String)], message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\n', "%0A");
    let property = |(name, value): &(&str, String)| {
        format!("{name}={}", data(&printable(value)).replace(':', "%3A").replace(',', "%2C"))
    };
    let head = format!("{level} {}", properties.iter().map(property).collect::<Vec<_>>().join(","));
    format!("::{}::{}\n", head.trim_end(), data(&printable_lines(message.trim())))
}
