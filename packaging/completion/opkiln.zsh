#compdef opkiln
# The program itself knows its commands, options and operators.
local -a found
found=(${(f)"$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
if (($#found)); then
    found=(${found//$'\t'/:})
    _describe opkiln found
else
    compset -P '*=' # as in x=x.npy
    _files
fi
