//! Gathers the findings that are one defect, so that it is reported once however many tests reach it.

use std::collections::HashMap;

use crate::model::checker::Checker;
use crate::model::finding::Finding;
use crate::model::outcome::Outcome;
use crate::model::test::Test;

pub(crate) struct Defect<'a> {
    pub checker: Checker,
    /// The first signature.
    pub finding: &'a Finding,
    /// Empty for a defect seen only outside the tests.
    pub tests: Vec<&'a Test>,
}

/// The run's defects, in the order of their first signatures.
pub(crate) fn defects(outcome: &Outcome) -> Vec<Defect<'_>> {
    let in_tests = outcome.tests.iter().flat_map(|result| {
        result.findings.iter().map(|finding| (result.checker, finding, Some(&*result.test)))
    });
    let outside = outcome.findings.iter().map(|stray| (stray.checker, &stray.finding, None));
    let (mut defects, mut known) = (vec![], HashMap::new());
    for (checker, finding, test) in in_tests.chain(outside) {
        let index = *known.entry((checker, finding.identity())).or_insert_with(|| {
            defects.push(Defect { checker, finding, tests: vec![] });
            defects.len() - 1
        });
        let tests = &mut defects[index].tests;
        tests.extend(test.filter(|test| tests.last() != Some(test)));
    }
    defects
}
