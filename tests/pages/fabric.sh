#!/bin/bash
# Runs each line of its input as a command of scripts/web.sh, and ends what that prints with a line
# that holds a full stop. It ends with its input, or at the first failure.
source scripts/web.sh

while IFS= read -r line; do
    eval "$line" </dev/null
    printf '\n.\n'
done
