//! The types that an option can have, and how each is read from text and written back.

use std::ffi::{OsStr, OsString};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use crate::checker::{Collector, LeftoverPolicy, Stress};
use crate::stages::select::Partition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `bool`, or `Option<bool>` where the configuration may set it.
    Switch,
    /// `Option<T>`, of which the last value counts.
    Single,
    /// `Vec<T>`.
    List,
}

/// A field of `Options`.
pub(super) trait Value {
    fn shape(&self) -> Shape;
    fn set(&mut self, text: &OsStr) -> Result<(), String>;
    fn texts(&self) -> Vec<OsString>;

    fn choices(&self) -> Vec<(&'static str, &'static str)> {
        vec![]
    }
}

/// One value of an option. Implement this, or `Choice`, to give an option a new type.
trait Scalar: Sized {
    fn parse(text: &OsStr) -> Result<Self, String>;
    fn text(&self) -> OsString;

    fn choices() -> Vec<(&'static str, &'static str)> {
        vec![]
    }
}

/// A type whose values are a few words.
trait OneOf: Copy + PartialEq + 'static {
    /// Each value, with its word and its help.
    const ALL: &[(Self, &str, &str)];
}

impl OneOf for Collector {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::Checked, "checked", "Ours, which lets the checker see inside GC memory"),
        (Self::Stock, "stock", "druntime's own, for tests of the collector itself"),
    ];
}

impl OneOf for LeftoverPolicy {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::Ignore, "ignore", "Do not look for them"),
        (Self::Note, "note", "Name them at the end of the run"),
        (Self::Deny, "deny", "Make each a leak finding"),
    ];
}

impl OneOf for Stress {
    const ALL: &[(Self, &str, &str)] = &[
        (Self::Off, "off", "Leave collections and threads to themselves"),
        (Self::Normal, "normal", "Provoke as much as costs little time"),
        (Self::Hard, "hard", "Provoke at every chance, however slow that is"),
    ];
}

impl Value for bool {
    fn shape(&self) -> Shape {
        Shape::Switch
    }

    fn set(&mut self, text: &OsStr) -> Result<(), String> {
        *self = parsed(text, "true or false")?;
        Ok(())
    }

    fn texts(&self) -> Vec<OsString> {
        if *self { vec!["true".into()] } else { vec![] }
    }
}

impl Value for Option<bool> {
    fn shape(&self) -> Shape {
        Shape::Switch
    }

    fn set(&mut self, text: &OsStr) -> Result<(), String> {
        self.insert(false).set(text)
    }

    fn texts(&self) -> Vec<OsString> {
        self.iter().map(|value| value.to_string().into()).collect()
    }
}

impl<T: Scalar> Value for Option<T> {
    fn shape(&self) -> Shape {
        Shape::Single
    }

    fn set(&mut self, text: &OsStr) -> Result<(), String> {
        *self = Some(T::parse(text)?);
        Ok(())
    }

    fn texts(&self) -> Vec<OsString> {
        self.iter().map(T::text).collect()
    }

    fn choices(&self) -> Vec<(&'static str, &'static str)> {
        T::choices()
    }
}

impl<T: Scalar> Value for Vec<T> {
    fn shape(&self) -> Shape {
        Shape::List
    }

    fn set(&mut self, text: &OsStr) -> Result<(), String> {
        self.push(T::parse(text)?);
        Ok(())
    }

    fn texts(&self) -> Vec<OsString> {
        self.iter().map(T::text).collect()
    }
}

impl<T: OneOf> Scalar for T {
    fn parse(text: &OsStr) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, word, _)| text == *word);
        found.map(|(value, ..)| *value).ok_or_else(|| "expected one of its words".into())
    }

    fn text(&self) -> OsString {
        Self::ALL.iter().find(|(value, ..)| value == self).map_or("", |(_, word, _)| word).into()
    }

    fn choices() -> Vec<(&'static str, &'static str)> {
        Self::ALL.iter().map(|&(_, word, help)| (word, help)).collect()
    }
}

impl Scalar for PathBuf {
    fn parse(text: &OsStr) -> Result<Self, String> {
        if text.is_empty() { Err("expected a path".into()) } else { Ok(text.into()) }
    }

    fn text(&self) -> OsString {
        self.into()
    }
}

impl Scalar for Duration {
    /// A bare number counts seconds.
    fn parse(text: &OsStr) -> Result<Self, String> {
        let text = text.to_string_lossy();
        let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
        let duration =
            humantime::parse_duration(&format!("{text}{unit}")).ok().filter(|time| !time.is_zero());
        duration.ok_or_else(|| "expected a time above zero, such as \"30s\" or \"5m\"".into())
    }

    fn text(&self) -> OsString {
        humantime::format_duration(*self).to_string().into()
    }
}

/// The number from which a run's random choices follow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seed(pub u64);

impl Seed {
    /// The text that asks for any seed.
    pub(super) const RANDOM: &str = "random";
}

impl Scalar for Seed {
    fn parse(text: &OsStr) -> Result<Self, String> {
        Ok(Self(if text == Self::RANDOM { fastrand::u32(..).into() } else { parsed(text, "a number")? }))
    }

    fn text(&self) -> OsString {
        self.0.to_string().into()
    }
}

/// Implements `Scalar` by way of `FromStr` and `Display`.
macro_rules! scalars_from_str {
    ($($type:ty => $expected:literal,)*) => {$(
        impl Scalar for $type {
            fn parse(text: &OsStr) -> Result<Self, String> {
                parsed(text, $expected)
            }

            fn text(&self) -> OsString {
                self.to_string().into()
            }
        }
    )*};
}

scalars_from_str! {
    String => "UTF-8 text",
    NonZeroU32 => "a number above 0",
    NonZeroUsize => "a number above 0",
    Partition => "K/N, with K from 1 to N",
}

fn parsed<T: std::str::FromStr>(text: &OsStr, expected: &str) -> Result<T, String> {
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| format!("expected {expected}"))
}
