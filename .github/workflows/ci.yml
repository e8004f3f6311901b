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
      - name: Lint install.ps1
        shell: pwsh
        run: Invoke-ScriptAnalyzer -Path install.ps1 -Severity Error, Warning -EnableExit

  test-macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/test --no-fail-fast

  test-windows:
    runs-on: windows-2025
    defaults:
      run:
        shell: bash
    steps:
      - name: Check out fixtures byte for byte, however long their paths
        run: |
          git config --global core.autocrlf false
          git config --global core.longpaths true
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Put the runner's PostgreSQL on PATH
        run: echo "$PGBIN" >>"$GITHUB_PATH"
      - run: scripts/fetch-model
      - run: cargo test --locked --workspace --no-fail-fast

  # These keep working the checks that a contributor on Linux runs for the other systems.
  from-linux:
    strategy:
      fail-fast: false
      matrix:
        script: [test-windows, check-macos]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/${{ matrix.script }}

  build:
    strategy:
      fail-fast: false
      matrix:
        include: &platforms
          - { platform: linux-x86_64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: darwin-x86_64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: windows-x86_64, runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      # Otherwise deja.exe needs the Visual C++ runtime, which Windows does not come with.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - run: git config --global core.autocrlf false && git config --global core.longpaths true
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
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            target/${{ matrix.target }}/dist/deja
            target/${{ matrix.target }}/dist/deja-fixtures
            target/${{ matrix.target }}/dist/deja*.exe

  package:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: builds
          pattern: "*-*"
      - name: Package every build
        run: |
          chmod +x builds/linux-x86_64/deja
          for binary in builds/*/deja builds/*/deja.exe; do
              platform=$(basename "$(dirname "$binary")")
              scripts/package --platform "$platform" --native builds/linux-x86_64/deja "$binary" release
          done
        env:
          DEJA_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/latest/download
      - name: Check that the builds are of the tag's version
        if: github.ref_type == 'tag'
        run: test "$(builds/linux-x86_64/deja --version)" = "deja ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  # Installs the very files that will be published, on the systems that they are for.
  try:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        include: *platforms
    runs-on: ${{ matrix.runner }}
    steps:
      - run: git config --global core.longpaths true
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: release
          path: release
      - uses: actions/download-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: build
      - run: pipx install uv==0.12.21
      - name: Install and search
        if: runner.os != 'Windows'
        run: chmod +x build/deja-fixtures && scripts/try-release release build/deja-fixtures
      - name: Install with Homebrew
        if: runner.os == 'macOS'
        run: |
          brew tap-new --no-git trial/deja
          sed "s|url \".*/|url \"file://$PWD/release/|" release/deja-history.rb \
              >"$(brew --repository trial/deja)/Formula/deja-history.rb"
          brew install trial/deja/deja-history
          brew test trial/deja/deja-history
      - name: Install and search on Windows, and upgrade a running deja
        if: runner.os == 'Windows'
        shell: powershell
        run: |
          function Assert-Found { if (-not ($input -match 'flaky orders migration')) { throw 'the search found nothing' } }
          build/deja-fixtures demo $HOME
          $env:DEJA_RELEASE_URL = ([Uri]"$PWD\release").AbsoluteUri
          $env:DEJA_INSTALL_DIR = "$PWD\installed"
          Get-Content -Raw release/install.ps1 | Invoke-Expression
          installed/deja 'migration bug' | Assert-Found
          $watcher = Start-Process -PassThru installed/deja.exe watch
          Get-Content -Raw release/install.ps1 | Invoke-Expression
          Stop-Process -Id $watcher.Id
          release/install.ps1 -Uninstall
          if (Test-Path installed/deja.exe) { throw 'deja.exe is still there' }
          uvx --no-index --find-links release deja-history 'migration bug' | Assert-Found
          npm.cmd install --global --offline (Resolve-Path release/deja-history-[0-9]*.tgz, release/*-windows-x64-*.tgz).Path
          deja.cmd 'migration bug' | Assert-Found

  publish:
    if: github.ref_type == 'tag'
    needs: [test, test-macos, test-windows, from-linux, try]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - &download-release
        uses: actions/download-artifact@v5
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --generate-notes --prerelease="$IS_PRERELEASE"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}

  # A job for each registry, so that one that fails can be run again alone.
  publish-pypi:
    needs: publish
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - *download-release
      - run: pipx run uv==0.12.21 publish --trusted-publishing always release/*.whl

  publish-npm:
    needs: publish
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - *download-release
      - name: Publish the binaries, and then the launcher that depends on them
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in release/deja-history-[a-z]*.tgz release/deja-history-[0-9]*.tgz; do
              name=$(tar -xzOf "$package" package/package.json | jq -r '.name + "@" + .version')
              [ -n "$(npm view "$name" version 2>/dev/null)" ] || npm publish --tag "$TAG" "./$package"
          done
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          TAG: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}

  publish-homebrew:
    needs: publish
    if: vars.HOMEBREW_TAP != '' && !contains(github.ref_name, '-')
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - *download-release
      - name: Commit the formula to the tap
        run: |
          file=repos/$TAP/contents/Formula/deja-history.rb
          old=$(gh api "$file" --jq .sha) || old=
          gh api --method PUT "$file" -f message="Update deja-history to $GITHUB_REF_NAME" \
              -f content="$(base64 -w 0 release/deja-history.rb)" ${old:+-f sha="$old"}
        env:
          GH_TOKEN: ${{ secrets.HOMEBREW_TAP_TOKEN }}
          TAP: ${{ vars.HOMEBREW_TAP }}
