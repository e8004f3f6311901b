# Ctrl-G opens deja's picker, with the line as its query.
deja-pick() {
    BUFFER="deja -i${BUFFER:+ -- ${(qq)BUFFER}}"
    zle accept-line
}
zle -N deja-pick
bindkey -M emacs '^G' deja-pick
bindkey -M viins '^G' deja-pick
