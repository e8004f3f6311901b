# Ctrl-G opens deja's picker, with the line as its query.
function deja-pick
    set -l query (commandline | string join ' ')
    if test -n "$query"
        commandline --replace "deja -i -- "(string escape -- $query)
    else
        commandline --replace "deja -i"
    end
    commandline --function execute
end
bind \cg deja-pick
bind -M insert \cg deja-pick
