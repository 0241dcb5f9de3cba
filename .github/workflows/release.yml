# Builds the program and the wheel for every system, tries each where it was built, and attaches
# them to a draft release. It runs for a tag such as v1.2.0, or by hand without the release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      # The SQL tests compare text, so Windows must not change their line endings.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build the program
        run: cargo build --release --locked --bin skep
      - name: Run the SQL tests and the lock tests
        run: |
          target/release/skep test tests/sql
          cargo test --release --locked --test it -- transactions:: platforms::
      - name: Pack the program
        run: |
          mkdir dist package
          cp LICENSE package/
          cp target/release/skep${{ runner.os == 'Windows' && '.exe' || '' }} package/
          tar -czf dist/skep-${{ matrix.target }}.tar.gz -C package .

      # On Linux, Zig links against an old glibc, so that the wheel installs nearly anywhere.
      - name: Build the wheel
        run: |
          pip install "maturin[zig]"
          maturin build --release --out dist ${{ runner.os == 'Linux' && '--zig --compatibility manylinux2014' || '' }}
      - name: Try the wheel
        run: |
          pip install pytest dist/*.whl
          pytest python/tests/test_dbapi.py examples/nightly
          skep :memory: "SELECT 1"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
