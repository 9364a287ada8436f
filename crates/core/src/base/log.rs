//! `DUB_SANITIZE_LOG`: each command that we start, each cache decision and each fallback, on standard error.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "DUB_SANITIZE_LOG";

/// The variable holds a level, such as `debug`, or a list of `module=level`. Without it, nothing is logged.
pub fn start_logging() {
    let Some(wanted) = std::env::var(VARIABLE).ok().filter(|wanted| !wanted.is_empty()) else { return };
    match wanted.parse::<Targets>() {
        Ok(targets) => {
            let lines =
                tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_timer(Uptime::default());
            tracing_subscriber::registry().with(lines).with(targets).init();
        }
        Err(cause) => eprintln!("{VARIABLE} is ignored: {cause}"),
    }
}
