#!/bin/sh
# Checks the includes against docs/architecture.md: each folder uses only what its row allows, and
# each layer of src/sm only those in the rows above its own.
set -eu
status=0

# check FOLDER ALLOWED USED...
check() {
    checked=$1 permitted=$2
    shift 2
    for used in "$@"; do
        case " $permitted " in
        *" $used "*) ;;
        *)
            echo "$checked uses $used, which docs/architecture.md does not allow"
            status=1
            ;;
        esac
    done
}

row_of() {
    grep "^| \`$1\` |" docs/architecture.md || {
        echo "$1 is not in docs/architecture.md" >&2
        exit 1
    }
}

for folder in src/*/ tools/*/; do
    folder=${folder%/}
    name=${folder#*/}
    row=$(row_of "$folder")
    # shellcheck disable=SC2046
    check "$folder" "$name $(echo "$row" | cut -d '|' -f 4 | tr ',' ' ')" \
        $(grep -rhs '#include "sqlsm/' "$folder" "include/sqlsm/$name" | cut -d / -f 2 | sort -u)
done

for folder in src/sm/*/; do
    row_of "${folder%/}" >/dev/null
done
below=core.h
layers=$(sed -n 's/^| .src\/sm\/\([a-z]*\). |.*/\1/p' docs/architecture.md)
for layer in $layers; do
    includes=$(sed -n 's/^#include "\(.*\/.*\)"/\1/p' "src/sm/$layer"/* | grep -v '^sqlsm/' || true)
    # shellcheck disable=SC2046
    check "src/sm/$layer" "$below" $(echo "$includes" | cut -d / -f 2 | sort -u)
    if echo "$includes" | grep '/parts\.h$'; then
        echo "src/sm/$layer uses the private header of another layer"
        status=1
    fi
    below="$below $layer"
done
# shellcheck disable=SC2046
check src/sm/core.h sqlsm $(sed -n 's/^#include "\([^/"]*\).*/\1/p' src/sm/core.h)
exit $status
