//! A FILTER: part of a test's id or name, or an id, the end of one, or a `FILE:LINE`.

use std::path::{Path, PathBuf};

use crate::model::test::Test;

#[derive(Clone, Debug)]
pub(crate) enum Filter {
    Part(String),
    /// `shop.cart:41` may be an id or a place; only the tests can tell.
    Exact {
        id: String,
        place: Option<(PathBuf, u32)>,
    },
}

impl From<&str> for Filter {
    fn from(text: &str) -> Self {
        let Some((owner, last)) = text.rsplit_once(':').filter(|(owner, _)| !owner.is_empty()) else {
            return Self::Part(text.into());
        };
        let is_number = |digits: &str| digits.parse::<u32>().is_ok();
        let ends_like_id = last.splitn(2, '#').all(is_number);
        let is_file = owner.ends_with(".d") || owner.ends_with(".di");
        if !ends_like_id || !is_file && owner.contains(|c: char| !c.is_alphanumeric() && c != '.' && c != '_')
        {
            return Self::Part(text.into());
        }
        let file = Path::new(owner).canonicalize().unwrap_or_else(|_| owner.into());
        Self::Exact { id: text.into(), place: last.parse().ok().filter(|_| is_file).map(|line| (file, line)) }
    }
}

impl Filter {
    /// `root` is the folder that the test's file is relative to. A filter stands for the end of an id only if
    /// `is_an_id` denies that it is a whole one, so that a rerun line names just its own tests.
    pub(crate) fn matches(&self, test: &Test, root: &Path, is_an_id: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Part(part) => {
                test.id.0.contains(part) || test.marks.name.as_ref().is_some_and(|name| name.contains(part))
            }
            Self::Exact { id, place } => {
                let is_at = |(file, line): &(PathBuf, u32)| {
                    test.line == Some(*line)
                        && test.file.as_ref().is_some_and(|own| root.join(own).ends_with(file))
                };
                let start = test.id.0.strip_suffix(id);
                start.is_some_and(|start| start.is_empty() || start.ends_with('.') && !is_an_id(id))
                    || test.marks.name.as_ref() == Some(id)
                    || place.as_ref().is_some_and(is_at)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::test_called;

    #[test]
    fn ids_and_places_match_exactly_and_anything_else_in_part() {
        let mut test = test_called("shop.cart", 41);
        (test.file, test.marks.name) = (Some("source/shop/cart.d".into()), Some("opens at 9:30".into()));
        let matches = |filter: &str| Filter::from(filter).matches(&test, Path::new("/shop"), |_| false);
        assert!(!Filter::from("cart:41").matches(&test, Path::new("/shop"), |id| id == "cart:41"));
        for filter in [
            "cart",
            "at 9:3",
            "shop.cart:",
            "shop.cart:41",
            "cart:41",
            "cart.d:41",
            "/shop/source/shop/cart.d:41",
        ] {
            assert!(matches(filter), "{filter}");
        }
        for filter in ["shop.cart:4", "art:41", "shop.cart:41#2", "art.d:41", "cart.d:4", "closes"] {
            assert!(!matches(filter), "{filter}");
        }
    }
}
