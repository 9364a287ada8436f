# Both hooks use the programs on PATH, since they need the user's D toolchain in any case.
# `--changed` asks git itself: a list of file names would lack the deleted ones.
# The stages have the names that pre-commit knows both before and since 3.2.
- id: dub-sanitize
  name: dub-sanitize
  description: Runs the unittests that a commit can affect under the sanitizers.
  entry: dub-sanitize --changed --workspace
  language: system
  always_run: true
  pass_filenames: false
  stages: [commit, merge-commit, push, manual]

- id: dub-valgrind
  name: dub-valgrind
  description: Runs the unittests that a commit can affect under Valgrind's memcheck.
  entry: dub-valgrind --changed --workspace
  language: system
  always_run: true
  pass_filenames: false
  stages: [commit, merge-commit, push, manual]
