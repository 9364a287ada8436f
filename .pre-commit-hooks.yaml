# Both hooks use the programs on PATH, since they need the user's D toolchain in any case.
# `--changed` asks git itself: a list of file names would lack the deleted ones.
- id: dub-sanitize
  name: dub-sanitize
  description: Runs the unittests that a commit can affect under the sanitizers.
  entry: dub-sanitize --changed --workspace
  language: system
  always_run: true
  pass_filenames: false

- id: dub-valgrind
  name: dub-valgrind
  description: Runs the unittests that a commit can affect under Valgrind's memcheck.
  entry: dub-valgrind --changed --workspace
  language: system
  always_run: true
  pass_filenames: false
