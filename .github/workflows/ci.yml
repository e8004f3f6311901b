# Tests every change, builds it for each platform, and publishes the builds of a tag such as v0.1.0.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: .ci/run

  # Each build is made on its own kind of machine, since packaging it and trying it both run it.
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Set up a C compiler for musl
        if: runner.os == 'Linux'
        run: |
          scripts/install-missing musl-gcc musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --locked --profile dist --workspace --target "$TARGET"
      - name: Check that the build is static
        if: runner.os == 'Linux'
        run: file "target/$TARGET/dist/deja" | grep -E 'static(ally|-pie) linked'
      - run: scripts/package "target/$TARGET/dist/deja" dist
        env:
          DEJA_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/latest/download
      - name: Install the package and search with it
        run: |
          HOME=$(mktemp -d)
          "target/$TARGET/dist/deja-fixtures" demo "$HOME"
          DEJA_RELEASE_URL="file://$PWD/dist" sh dist/install.sh
          "$HOME/.local/bin/deja" "migration bug" | grep -i migration
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: builds
      - name: Gather the builds, which must be of the tag's version
        run: |
          mkdir dist
          cp builds/*/"deja-${GITHUB_REF_NAME#v}"-*.tar.gz builds/x86_64-unknown-linux-musl/install.sh dist
          cat builds/*/SHA256SUMS >dist/SHA256SUMS
          cd dist && sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$IS_PRERELEASE"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
