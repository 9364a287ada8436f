//! What of a successful build's log is worth showing: all but the deprecations that the user cannot mend.

use std::path::Path;

/// `log` without the deprecations in files outside `root`, from which its paths count.
pub(crate) fn without_foreign_deprecations(log: &str, root: &Path) -> String {
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    let (mut kept, mut is_hiding) = (String::new(), false);
    for (index, line) in lines.iter().enumerate() {
        is_hiding = match diagnostic(line) {
            Some((file, text)) if is_deprecation(text) => !is_inside(root, file),
            // The compiler indents the lines that add to a message.
            Some((_, text)) => is_hiding && (text.starts_with("  ") || text.starts_with(" note:")),
            None if line.contains(" deprecation warnings omitted") => is_hiding,
            None => is_hiding && lines[index..].iter().take(2).any(|line| points_at_source(line)),
        };
        if !is_hiding {
            kept += line;
        }
    }
    kept
}

/// The file and the text in `file(3,1): text`, or in GDC's `file:3:1: text`.
fn diagnostic(line: &str) -> Option<(&str, &str)> {
    let (place, _) = line.split_once(": ")?;
    let (file, position) = place.rsplit_once('(').or_else(|| place.split_once(':'))?;
    let is_position = position.starts_with(|c: char| c.is_ascii_digit())
        && position.chars().all(|c| c.is_ascii_digit() || ",:)".contains(c));
    // Code from a string mixin is placed in `file-mixin-3`.
    is_position.then(|| (file.split("-mixin-").next().unwrap_or(file), &line[place.len() + 1..]))
}

fn is_deprecation(text: &str) -> bool {
    text.starts_with(" Deprecation:") || text.starts_with(" warning:") && text.contains("[-Wdeprecated]")
}

/// Whether this is the line of marks under a quoted line of source.
fn points_at_source(line: &str) -> bool {
    line.contains('^') && line.chars().all(|c| c.is_whitespace() || "^~|".contains(c))
}

fn is_inside(root: &Path, file: &str) -> bool {
    let Ok(file) = root.join(file).canonicalize() else { return true };
    file.strip_prefix(root).is_ok_and(|inner| !inner.starts_with(".dub"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::files::write_file;

    #[test]
    fn only_the_deprecations_of_other_packages_go() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("shop");
        write_file(&root.join("own.d"), "").unwrap();
        write_file(&root.join("../dep.d"), "").unwrap();
        let foreign = "../dep.d(3,1): Deprecation: `old` is deprecated\n    old();\n    ^\n\
                       own.d(9):        instantiated from here: `f!int`\n\
                       ../dep.d:3:1: warning: function is deprecated [-Wdeprecated]\n    3 | old();\n      | ^~~\n\
                       22 deprecation warnings omitted, use `-verrors=0` to show all\n";
        let own = "generated: 3 files\nown.d(2): Deprecation: `old` is deprecated\n../dep.d(4): Warning: unreachable\n";
        assert_eq!(without_foreign_deprecations(&format!("{foreign}{own}{foreign}"), &root), own);
    }
}
