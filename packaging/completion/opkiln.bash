# Bash completion for opkiln. The program itself knows its commands, options and operators.
_opkiln() {
    local program=${COMP_WORDS[0]/#\~\//$HOME/}
    mapfile -t COMPREPLY < <("$program" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null | cut -f1)
}
complete -o default -F _opkiln opkiln
