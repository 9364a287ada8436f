//! `include_dir!` does not tell Cargo what it read.

fn main() {
    println!("cargo::rerun-if-changed=dub-templates");
    println!("cargo::rerun-if-changed=suppressions");
}
