#!/bin/sh
# usage: embed.sh SYMBOL [FILE...]
# Prints C source that defines SYMBOL as a list of struct embedded_file.
set -eu
symbol=$1
shift
echo '#include "sqlsm/base/embedded.h"'
echo "const struct embedded_file ${symbol}[] = {"
for file in "$@"; do
    name=$(basename "$file")
    echo "{\"${name%.*}\", \"\""
    od -An -v -to1 "$file" | sed 's/ /\\/g; s/.*/"&"/'
    echo '},'
done
echo '{0, 0}};'
