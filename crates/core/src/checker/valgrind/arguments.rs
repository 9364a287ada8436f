//! Which of the user's own arguments Valgrind is given, and which of those the run has to own up to.

use crate::base::error::{Error, Result};

/// These choose what runs, where reports go or which of them count, all of which our verdicts rest on.
/// One that ends in `-` stands for every option that starts so.
const OURS: &str = "--tool --help --help- --version --xml --xml- --log- --demangle --child-silent-after-fork \
                    --command-line-only --error-limit --exit-on-first-error --leak-check --show-leak-kinds \
                    --errors-for-leak-kinds --show-reachable --xtree-leak";

/// These hide no finding at any value.
const HARMLESS: &str = "--aspace-minaddr --avg-transtab-entry-size --error-exitcode --extra-debuginfo-path \
                        --fair-sched --free-fill --fullpath-after --gen-suppressions --history-backtrace-size \
                        --keep-debuginfo --main-stacksize --malloc-fill --max-threads --num-transtab-sectors \
                        --quiet --read-inline-info --read-var-info --show-below-main --sim-hints --smc-check \
                        --time-stamp --track-fds --track-origins --valgrind-stacksize --verbose";

/// Refuses an argument that would take the checker out of our hands. Returns a note for each other one that is not
/// known to be harmless: it is the user's choice, but a pass then means less.
pub(super) fn vet(arguments: &[String]) -> Result<Vec<String>> {
    let mut notes = vec![];
    for argument in arguments.iter().filter(|argument| !["-v", "-q", "-s"].contains(&argument.as_str())) {
        let name = name_of(argument).filter(|name| !is_listed(OURS, name)).ok_or_else(|| {
            Error::usage(format!("Valgrind cannot be given `{argument}`, as a run could then pass unchecked"))
                .with_help(
                    "name the tool as in `dub-valgrind helgrind`, and turn leak checks off with --no-leaks",
                )
        })?;
        if !is_listed(HARMLESS, &name) {
            notes.push(format!("Valgrind is given {argument}, which may hide findings"));
        }
    }
    Ok(notes)
}

/// `--leak-check` for `--memcheck:leak-check=no`. `None` for what Valgrind would not take for a long option, such
/// as the name of another program to run.
fn name_of(argument: &str) -> Option<String> {
    let name = argument.strip_prefix("--")?.split('=').next()?.rsplit(':').next()?;
    (!name.is_empty()).then(|| format!("--{name}"))
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name || listed.ends_with('-') && name.starts_with(listed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_refused_named_or_harmless() {
        let notes = |argument: &str| vet(&[argument.into()]).ok().map(|notes| notes.len());
        for refused in
            ["--tool=none", "--memcheck:leak-check=no", "--log-file=x", "--version", "-h", "true", "--"]
        {
            assert_eq!(notes(refused), None, "{refused}");
        }
        assert_eq!(notes("--undef-value-errors=no"), Some(1));
        assert_eq!(notes("--fullpath-after=a:b"), Some(0));
    }
}
