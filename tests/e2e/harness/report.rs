//! The JSON report, read as a script outside the project would read it.

use serde::Deserialize;
use serde_json::Value;

use super::{Package, Ran};

pub struct Report {
    pub ran: Ran,
    pub json: Value,
    pub tests: Vec<Test>,
}

#[derive(Debug, Deserialize)]
pub struct Test {
    pub id: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub status: String,
    pub reason: Option<String>,
    pub findings: Vec<Value>,
}

impl Test {
    /// The category of its first finding, or else its status.
    pub fn verdict(&self) -> &str {
        self.findings.first().and_then(|finding| finding["category"].as_str()).unwrap_or(&self.status)
    }
}

impl Report {
    pub(super) fn of(ran: Ran) -> Self {
        let json: Value =
            serde_json::from_str(&ran.stdout).unwrap_or_else(|cause| panic!("{cause} in {ran}"));
        assert_eq!(json["exit_code"].as_i64(), ran.code.map(i64::from), "{ran}");
        Self { tests: Vec::deserialize(&json["tests"]).unwrap(), json, ran }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        Self { ran: self.ran.exits(code), ..self }
    }

    /// Checks every test, in any order. Each of `wanted` is an id and a verdict: `"cart:3 race"`.
    #[track_caller]
    pub fn gives(self, wanted: &[&str]) -> Self {
        let mut got: Vec<_> =
            self.tests.iter().map(|test| format!("{} {}", test.id, test.verdict())).collect();
        let mut wanted = wanted.to_vec();
        got.sort();
        wanted.sort();
        assert_eq!(got, wanted, "{}", self.ran);
        self
    }

    #[track_caller]
    pub fn test(&self, id: &str) -> &Test {
        self.tests.iter().find(|test| test.id == id).unwrap_or_else(|| panic!("no test {id} in {}", self.ran))
    }

    /// Checks the tests against the comments in their sources, and that nothing went wrong outside them.
    ///
    /// `unittest // => race` wants that verdict, and `// => memory, leak: passed` another under `leak`; `any`
    /// takes all. If a line before the next test ends in `// <- here`, a finding must be located there.
    #[track_caller]
    pub fn agrees_with_comments(self, package: &Package) -> Self {
        let checker = self.json["checkers"][0]["name"].as_str().unwrap();
        let (mut wrong, mut count) = (vec![], 0);
        for file in super::files_in(&package.root)
            .iter()
            .filter_map(|file| file.to_str())
            .filter(|file| file.ends_with(".d"))
        {
            let (text, mut current) = (package.read(file), None);
            for (line, number) in text.lines().zip(1..) {
                if let Some((_, verdicts)) = line.split_once("// => ") {
                    let own = verdicts
                        .split(", ")
                        .find_map(|verdict| verdict.strip_prefix(checker)?.strip_prefix(": "));
                    let wanted = own.or(verdicts.split(", ").next()).unwrap();
                    current = self
                        .tests
                        .iter()
                        .find(|test| test.file.as_deref() == Some(file) && test.line == Some(number));
                    count += 1;
                    if current.is_none_or(|test| test.verdict() != wanted && wanted != "any") {
                        wrong.push(format!(
                            "{file}:{number}: wanted {wanted}, got {:?}",
                            current.map(|test| (test.verdict(), &test.reason))
                        ));
                    }
                    current.take_if(|test| test.findings.is_empty() || wanted == "any");
                } else if let Some(test) = current.filter(|_| line.ends_with("// <- here"))
                    && !test
                        .findings
                        .iter()
                        .any(|finding| finding["file"] == file && finding["line"] == number)
                {
                    wrong.push(format!(
                        "{file}:{number}: the finding is at {}:{}",
                        test.findings[0]["file"], test.findings[0]["line"]
                    ));
                }
            }
        }
        assert!(count > 0 && wrong.is_empty(), "{}\n{}", wrong.join("\n"), self.ran);
        assert!(self.json["findings"][0].is_null() && self.json["errors"][0].is_null(), "{}", self.ran);
        self
    }
}
