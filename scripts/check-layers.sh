#!/bin/sh
# Checks that each folder includes only what the table in docs/architecture.md lets it use.
set -eu
status=0
for folder in src/*/ tools/*/; do
    folder=${folder%/}
    name=${folder#*/}
    row=$(grep "^| \`$folder\` |" docs/architecture.md) || {
        echo "$folder is not in docs/architecture.md"
        exit 1
    }
    allowed=$(echo "$row" | cut -d '|' -f 4 | tr ',' ' ')
    includes=$(grep -rhs '#include "sqlsm/' "$folder" "include/sqlsm/$name" | cut -d / -f 2 | sort -u)
    for used in $includes; do
        case " $name $allowed " in
        *" $used "*) ;;
        *)
            echo "$folder uses $used, which docs/architecture.md does not allow"
            status=1
            ;;
        esac
    done
done
exit $status
