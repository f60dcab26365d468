# Bash completion for opkilnd, from the options that its help lists.
_opkilnd() {
    local program=${COMP_WORDS[0]/#\~\//$HOME/}
    [[ $2 == -* ]] || return 0
    mapfile -t COMPREPLY < <(compgen -W "$("$program" --help | grep -oE -e '--[a-z-]+' | sort -u)" -- "$2")
}
complete -o default -F _opkilnd opkilnd
