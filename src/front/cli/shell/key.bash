# shellcheck shell=bash
# Ctrl-G opens deja's picker, with the line as its query.
_deja_pick() {
    local query=
    [[ -n $READLINE_LINE ]] && printf -v query ' -- %q' "$READLINE_LINE"
    READLINE_LINE="deja -i$query"
}

if [[ $- != *i* ]]; then
    :
elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 403)); then
    # A function cannot run the line, so the key is a macro: the function's own keys, then Enter.
    bind -m emacs -x '"\C-x\C-_d": _deja_pick'
    bind -m emacs '"\C-g": "\C-x\C-_d\C-j"'
    bind -m vi-insert -x '"\C-x\C-_d": _deja_pick'
    bind -m vi-insert '"\C-g": "\C-x\C-_d\C-j"'
else
    # An older bash, such as that of macOS, cannot do that. Ctrl-Y brings the line back.
    bind -m emacs '"\C-g": "\C-e\C-udeja -i\C-j"'
fi
