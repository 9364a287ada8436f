use dub_sanitize_core::cli;

fn main() -> std::process::ExitCode {
    cli::main::<cli::DubIsolate>()
}
