fn main() -> std::process::ExitCode {
    dub_sanitize::main::<dub_sanitize::DubSanitize>()
}
