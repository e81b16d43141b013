#!/bin/sh
# Turns what `sqlsmd -c` writes into the manual's list of options.
# Usage: option-list.sh markdown|man <etc/sqlsm.conf
set -eu

awk -v format="$1" '
/^## / {
    if (format == "man")
        printf ".SS %s\n", substr($0, 4)
    else
        printf "\n### %s\n\n| Option | Default | Meaning |\n|---|---|---|\n", substr($0, 4)
    next
}
/^# / { help = help (help == "" ? "" : " ") substr($0, 3); next }
NF {
    value = substr($0, length($1) + 2)
    if (format == "man")
        printf ".TP\n\\fB%s\\fR \\fI%s\\fR\n\\&%s\n", $1, value, help
    else
        printf "| `%s` | `%s` | %s |\n", $1, value, help
}
{ help = "" }'
