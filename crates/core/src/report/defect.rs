//! Gathers the findings that are one defect, so that it is reported once however many tests reach it.

use std::collections::HashMap;
use std::path::Path;

use crate::checker::Checker;
use crate::finding::{Finding, Role, user_frame};
use crate::outcome::Outcome;
use crate::test::Test;

pub struct Defect<'a> {
    pub checker: Checker,
    /// The first sighting.
    pub finding: &'a Finding,
    /// Empty for a defect seen only outside the tests.
    pub tests: Vec<&'a Test>,
}

/// The run's defects, in the order of their first sightings.
pub fn defects(outcome: &Outcome) -> Vec<Defect<'_>> {
    let in_tests = outcome.tests.iter().flat_map(|result| {
        result.findings.iter().map(|finding| (result.checker, finding, Some(&*result.test)))
    });
    let outside = outcome.findings.iter().map(|stray| (stray.checker, &stray.finding, None));
    let (mut defects, mut known) = (vec![], HashMap::new());
    for (checker, finding, test) in in_tests.chain(outside) {
        let index = *known.entry((checker, &finding.kind, places(finding))).or_insert_with(|| {
            defects.push(Defect { checker, finding, tests: vec![] });
            defects.len() - 1
        });
        let tests = &mut defects[index].tests;
        tests.extend(test.filter(|test| tests.last() != Some(test)));
    }
    defects
}

/// Where the faulty operations are. Where the memory came from is left out: each test brings its own.
fn places(finding: &Finding) -> Vec<(Option<&Path>, Option<u32>, Option<&str>)> {
    let stacks = finding.stacks.iter().enumerate();
    let mut places: Vec<_> = stacks
        .filter(|(index, stack)| *index == 0 || matches!(stack.role, Role::Access | Role::Free))
        .flat_map(|(_, stack)| user_frame(&stack.frames).map_or(&stack.frames[..], std::slice::from_ref))
        .map(|frame| {
            (frame.file.as_deref(), frame.line, frame.function.as_deref().filter(|_| frame.line.is_none()))
        })
        .collect();
    if places.is_empty() {
        places.push((None, None, Some(&finding.message)));
    }
    // Either side of a race may be the one that is caught.
    places.sort();
    places
}
