//! The examples in `docs/`, so that tests run them as they are printed.

use super::Package;

/// The code blocks of `docs/<page>.md` that are marked as `language`.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(super::repository().join(format!("docs/{page}.md"))).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let found: Vec<_> =
        blocks.filter(|(mark, _)| *mark == language).map(|(_, code)| code.to_owned()).collect();
    assert!(!found.is_empty(), "{page}.md has no {language} example");
    found
}

impl Package {
    /// Runs the commands of a page's shell examples, each of which must succeed.
    pub fn follow(&self, page: &str) {
        for line in examples(page, "sh").concat().lines() {
            self.run(line).exits(0);
        }
    }
}
