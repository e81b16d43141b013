#!/bin/bash
# traces.sh write SOAK FOLDER FIRST COUNT   runs COUNT storms, and keeps each one's SIM_LOG=3 trace
# traces.sh compare [--words] OLD NEW       names the first line that differs in each of two folders'
#                                           traces; the SM's own log counts only with --words
set -euo pipefail

usage() {
    sed -n '2,4s/^# //p' "$0" >&2
    exit 2
}

# A storm that fails says so in its last line, which is compared like any other.
write_one() {
    { SIM_LOG=3 "$1" "$3" 2>&1 || echo "0 * the storm failed with status $?"; } |
        sed 's|[^ ]*/sqlsm-sim-[[:alnum:]]*/||g' | gzip -1 >"$2/$3.gz"
}

write() {
    local soak=$1 folder=$2 first=$3 count=$4
    mkdir -p "$folder"
    find "$folder" -maxdepth 1 -regex '.*/[0-9]+\.gz' -delete
    export -f write_one
    seq "$first" $((first + count - 1)) |
        xargs -P"$(nproc)" -n1 bash -c 'write_one "$@"' write_one "$soak" "$folder"
    echo "$count traces are in $folder"
}

# Each line that counts, after its number in the whole trace.
lines() {
    gzip -dc "$1" | awk -v words="$words" \
        'words || $2 == "*" || $3 ~ /^(->|<-|==)$/ { print NR ":" $0 }'
}

first_difference() {
    awk -v old="$1" -v new="$2" '
        function next_line(file, line) { return (getline line <file) > 0 ? line : "(the end)" }
        function text(line) { return substr(line, index(line, ":") + 1) }
        BEGIN {
            do { a = next_line(old); b = next_line(new) } while (text(a) == text(b) && a != "(the end)")
            if (text(a) != text(b)) print "  < " a "\n  > " b
        }'
}

compare() {
    local old=$1 new=$2 name difference differing=0 total=0
    for name in $(find "$old" "$new" -maxdepth 1 -regex '.*/[0-9]+\.gz' -printf '%f\n' | sort -nu); do
        if [[ ! -f $old/$name || ! -f $new/$name ]]; then
            difference="  only one folder has it"
        elif cmp -s "$old/$name" "$new/$name"; then
            difference=
        else
            difference=$(first_difference <(lines "$old/$name") <(lines "$new/$name"))
        fi
        total=$((total + 1))
        if [[ $difference ]]; then
            printf 'seed %s:\n%s\n' "${name%.gz}" "$difference"
            differing=$((differing + 1))
        fi
    done
    echo "$differing of $total traces differ"
    ((total > 0 && differing == 0))
}

words=0
case "${1:-} $#" in
"write 5") write "${@:2}" ;;
"compare 3") compare "$2" "$3" ;;
"compare 4")
    [[ $2 == --words ]] || usage
    words=1
    compare "$3" "$4"
    ;;
*) usage ;;
esac
