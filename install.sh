#!/bin/sh
# Installs, upgrades or removes deja. `sh install.sh --help` says how.
#
# A shell reads up to the closing brace before it runs anything, so a cut-off download does nothing.
{
set -eu

# scripts/package fills this in for a hosted release.
built_in_url=

# Words of deja's --help. They tell it from another program of that name, without running either.
signature='Search, read and resume the history'

usage() {
    cat <<'END'
Usage: install.sh [VERSION]      install that version of deja, or the latest
       install.sh --uninstall    remove deja, and keep its archive

Variables:
  DEJA_INSTALL_DIR    the folder for the program [default: ~/.local/bin]
  DEJA_RELEASE_URL    the folder that holds the release, as https://... or file://...

In a checkout, with no DEJA_RELEASE_URL, it builds deja from the source.
END
}

say() { printf '%s\n' "$@"; }

has() { command -v "$1" >/dev/null 2>&1; }

# usage: fail PROBLEM [HINT]
fail() {
    say "error: $1" ${2:+"hint: $2"} >&2
    exit 1
}

# One word, for a command that the user will paste.
quoted() {
    case $1 in
        *[!A-Za-z0-9_./-]*) say "'$(say "$1" | sed "s/'/'\\\\''/g")'" ;;
        *) say "$1" ;;
    esac
}

# BusyBox's grep sees nothing of a line after a NUL.
is_deja() { [ -f "$1" ] && LC_ALL=C tr -d '\000' <"$1" | LC_ALL=C grep -F "$signature" >/dev/null; }

exists() { [ -e "$1" ] || [ -L "$1" ]; }

choose_folders() {
    [ -n "${HOME:-}" ] || fail "cannot find your home folder" "set HOME"
    folder=${DEJA_INSTALL_DIR:-$HOME/.local/bin}
    case $folder in
        /*) ;;
        \~/*) folder=$HOME/${folder#??} ;;
        *) folder=$PWD/${folder#./} ;;
    esac
    folder=${folder%/}
    program=$folder/deja
    share=${XDG_DATA_HOME:-$HOME/.local/share}
}

# The files of a release that go under $share. Whoever names another folder wants nothing outside it.
extras() {
    [ "$folder" = "$HOME/.local/bin" ] || return 0
    say man/man1/deja.1 bash-completion/completions/deja zsh/site-functions/_deja \
        fish/vendor_completions.d/deja.fish
}

# Makes a release of the checkout that this script lies in. A piped script lies in none.
build_release() {
    checkout=$(dirname "$0")
    if ! { [ -f "$0" ] && grep -qsx 'name = "deja"' "$checkout/Cargo.toml"; }; then
        fail "this installer does not know where to download deja" \
            "set DEJA_RELEASE_URL, or run ./install.sh in a checkout"
    fi
    has cargo || fail "building deja needs Rust, and cargo is not on PATH"
    say "Building deja from the source; this takes some minutes"
    # Cargo would advise putting the scratch folder on PATH.
    PATH=$PATH:$work/bin cargo install --locked --path "$checkout" --root "$work" --profile dist ||
        fail "the build failed"
    "$checkout/scripts/package" --tarball-only "$work/bin/deja" "$work/release" >/dev/null
    url=file://$work/release
    version=${version:-$("$work/bin/deja" --version | cut -d ' ' -f 2)}
}

choose_release() {
    url=${DEJA_RELEASE_URL:-$built_in_url}
    url=${url%/}
    case $url in
        '') build_release ;;
        # GitHub has a folder for each version, and this one for the latest.
        https://*/latest/download) [ -z "$version" ] || url=${url%/latest/download}/download/v$version ;;
        https://* | file://*) ;;
        *) fail "DEJA_RELEASE_URL must start with https:// or file://" ;;
    esac
}

# Fetches one file of the release into the scratch folder.
download() {
    if [ -d "${url#file://}" ]; then
        cp "${url#file://}/$1" "$work/$1"
    else
        has curl || fail "downloading deja needs curl, which is not on PATH"
        curl --fail --silent --show-error --globoff --location --connect-timeout 30 \
            --proto =https,file --proto-redir =https --output "$work/$1" "$url/$1"
    fi || fail "cannot download $url/$1"
}

# Finds the build for this system in the list of checksums. Sets `build` and `checksum`.
choose_build() {
    platform=$(uname -sm | tr '[:upper:] ' '[:lower:]-')
    download SHA256SUMS
    tr -d '\r*' <"$work/SHA256SUMS" >"$work/checksums"
    if [ -z "$version" ]; then
        # Digits and dots only: a pre-release has to be asked for.
        version=$(sed -n "s/.* deja-\([0-9.]*\)-$platform\.tar\.gz\$/\1/p" "$work/checksums" |
            sort -t . -k 1,1n -k 2,2n -k 3,3n | tail -n 1)
    fi
    build=deja-$version-$platform
    checksum=$(awk -v file="$build.tar.gz" '$2 == file { print tolower($1); exit }' "$work/checksums")
    [ -n "$checksum" ] || fail "$url has no build of deja${version:+ $version} for $platform" \
        "to build it from the source, run ./install.sh in a checkout"
}

sha256() {
    if has sha256sum; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

unpack_build() {
    has sha256sum || has shasum || fail "checking the download needs sha256sum or shasum"
    download "$build.tar.gz"
    [ "$(sha256 <"$work/$build.tar.gz")" = "$checksum" ] ||
        fail "the checksum of $build.tar.gz is wrong, so nothing was installed"
    (cd "$work" && tar -xzf "$build.tar.gz") || fail "cannot unpack $build.tar.gz"
}

keep_other_program() {
    copy=$program.previous number=1
    while exists "$copy"; do
        number=$((number + 1))
        copy=$program.previous-$number
    done
    cp -pPR "$program" "$copy" || fail "cannot keep a copy of $program, so nothing was installed"
    say "Another program was named deja; it is kept as $copy"
}

# The last step is a rename, so the name always leads to a whole program, even one that is running.
install_program() {
    [ ! -d "$program" ] || fail "$program is a folder" "move it, or set DEJA_INSTALL_DIR"
    { mkdir -p "$folder" && staged=$(mktemp "$folder/.deja.XXXXXX"); } 2>/dev/null ||
        fail "cannot write to $folder" "set DEJA_INSTALL_DIR to a folder of your own"
    cp "$work/$build/deja" "$staged"
    chmod 755 "$staged"
    "$staged" --version >/dev/null || fail "$build does not run here, so nothing was installed"
    if exists "$program" && ! is_deja "$program"; then keep_other_program; fi
    mv -f "$staged" "$program"
    say "Installed deja $version as $program"
}

install_extras() {
    for file in $(extras); do
        { mkdir -p "$share/${file%/*}" && cp "$work/$build/share/$file" "$share/$file"; } 2>/dev/null ||
            say "warning: cannot write $share/$file" >&2
    done
}

# Whether `deja watch --install` has made a service of this very program.
is_service() {
    grep -qsF "$program" "${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/deja-watch.service" \
        "$HOME/Library/LaunchAgents/deja.watch.plist"
}

say_next_steps() {
    if is_service; then say "Run \`deja watch --install\` to restart its service with this version"; fi
    first=$(command -v deja || true)
    if [ -n "$first" ] && cmp -s "$first" "$program"; then
        say "Run \`deja\` to search your history"
        return
    elif [ -n "$first" ]; then
        say "Another deja, $first, is found first on your PATH. To put this one before it:"
    else
        say "That folder is not on your PATH. To put it there:"
    fi
    case ${SHELL:-} in
        */fish) say "" "  fish_add_path --move $(quoted "$folder")"; return ;;
        */zsh) profile=.zshrc ;;
        */bash) profile=.bashrc ;;
        *) profile=.profile ;;
    esac
    say "" "  export PATH=$(quoted "$folder"):\"\$PATH\"" "" "Add that line to ~/$profile to make it last"
}

install() {
    version=${1#v} staged=
    case $version in
        latest) version= ;;
        [!0-9]* | *[!0-9A-Za-z.+-]*) fail "\`$1\` is not a version" "write it like 0.1.0" ;;
    esac
    work=$(mktemp -d)
    trap 'rm -rf "$work" ${staged:+"$staged"}' EXIT
    trap 'exit 1' HUP INT TERM
    choose_release
    choose_build
    unpack_build
    install_program
    install_extras
    say_next_steps
}

uninstall() {
    if is_deja "$program"; then
        if is_service; then "$program" watch --uninstall || true; fi
        rm -f "$program"
        for file in $(extras); do rm -f "$share/$file"; done
        say "Removed $program"
        if exists "$program.previous"; then say "The program that it replaced is $program.previous"; fi
    elif exists "$program"; then
        fail "$program is another program, so it was left as it is"
    else
        say "deja is not installed in $folder"
    fi
    data=${DEJA_DATA_DIR:-$share/deja}
    if [ -e "$data/archive.sqlite" ]; then
        say "Your archive is kept: $data/archive.sqlite" \
            "It may hold the only copy of sessions that their agents have deleted"
    fi
}

main() {
    choose_folders
    case $#:${1:-} in
        1:-h | 1:--help) usage ;;
        1:--uninstall) uninstall ;;
        0: | 1: | 1:[!-]*) install "${1:-}" ;;
        2:--version) install "$2" ;;
        *) fail "cannot make sense of \`$*\`" "give a version, --uninstall or --help" ;;
    esac
}

main "$@"
}
