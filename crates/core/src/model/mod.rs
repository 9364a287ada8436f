//! What a run is about, as plain data that every later layer shares.

pub(crate) mod checker;
pub(crate) mod finding;
pub(crate) mod outcome;
pub(crate) mod test;

/// The name of the user's configuration file, which lies beside the recipe.
pub(crate) const CONFIG_FILE: &str = "dub-sanitize.toml";
