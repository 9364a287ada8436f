name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, processor: x86_64 }
          - { runner: ubuntu-24.04-arm, processor: aarch64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    container:
      # The tests' OLD toolchain is Debian 12's.
      image: rust:1-bookworm
      # Docker's own profile would forbid turning address randomization off, which older sanitizers need.
      options: --init --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.processor == 'x86_64'
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: cargo xtask test
      - run: cargo xtask dist --only ${{ matrix.processor }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.processor }}
          path: target/dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Check that the archives are whole, and of the version that the tag names
        run: sha256sum --check "dub-sanitize-${GITHUB_REF_NAME#v}"-{x86_64,aarch64}-linux.tar.gz.sha256
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./dub-sanitize-*
        env:
          GH_TOKEN: ${{ github.token }}
