//! Gives this build an identity for the cache, and tells Cargo about the files that `include_dir!` reads.

use xxhash_rust::xxh3::Xxh3;

fn main() -> std::io::Result<()> {
    let mut hasher = Xxh3::new();
    for folder in ["src", "dub-templates", "suppressions"] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                hasher.update(&std::fs::read(entry.path())?);
            }
        }
    }
    println!("cargo::rustc-env=DUB_SANITIZE_BUILD_ID={:032x}", hasher.digest128());
    Ok(())
}
