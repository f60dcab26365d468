# Fish completion for opkiln. The program itself knows its commands, options and operators.
function __opkiln_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l found ($words[1] --complete $words[2..] "$last" 2>/dev/null)
    set -q found[1]; and printf '%s\n' $found
end

complete -c opkiln -f -n '__opkiln_complete >/dev/null' -a '(__opkiln_complete)'
