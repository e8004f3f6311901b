# shellcheck shell=bash
# bash breaks words at = : and @, but `--agent=co` and `claude:3f` have to reach deja whole.
_deja() {
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##*[[:space:]]}
    if [[ $word != *[=:@]* ]]; then
        _clap_complete_deja "$@"
        return
    fi
    local COMP_WORDS COMP_CWORD
    read -ra COMP_WORDS <<<"$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _clap_complete_deja "$1" "$word"
    # bash replaces only the last piece.
    COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
}
