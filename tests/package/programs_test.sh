#!/bin/bash
# usage: programs_test.sh PREFIX VERSION
# Each program that is installed under PREFIX does its main job on ibsim, away from the checkout.
prefix=$(realpath "$1") version=$2
schema=$(($(find migrations -name '*.sql' | wc -l) + 1))
source scripts/ibsim.sh

# prints PATTERN COMMAND...
prints() {
    local output
    output=$("${@:2}" 2>&1) || fail "${*:2}: $output"
    grep -q -- "$1" <<<"$output" || fail "${*:2} printed no '$1': $output"
}

job_of_sqlsmd() {
    prints Active on host7 ibstat
}

job_of_smq() {
    prints 'path: ' smq host1 path host2 host7
}

job_of_smctl() {
    prints blue "$build/smctl" --db host1/state.db partition add blue host3
    prints host3 smq host1 members blue
}

job_of_sqlsm-perfd() {
    prints 'read 44 of 44 ports' perfd host1
}

job_of_sqlsm-web() {
    local address=127.$((1 + ($$ >> 16))).$(($$ >> 8 & 255)).$(($$ & 255)):17003

    "$build/sqlsm-web" --db host1/state.db --anonymous --listen "$address" 2>host1/stderr &
    daemons[web]=$!
    eventually curl -fsS --noproxy '*' "http://$address/metrics"
    prints '^sqlsm_' curl -fsS --noproxy '*' "http://$address/metrics"
}

start_fabric < <(fat_tree 2 4)
build=$work/programs
mkdir "$build"
ln -s -t "$build" "$prefix"/bin/* "$prefix"/sbin/*
start_daemon host1
await_up host1

for program in "$build"/*; do
    name=${program##*/}
    prints "^$name $version (schema $schema, " "$program" --version
    # shellcheck disable=SC2016
    prints "$name" bash -c '. "$1/$2" && complete -p "$2"' - \
        "$prefix/share/bash-completion/completions" "$name"
    if declare -F "job_of_$name" >/dev/null; then
        "job_of_$name"
    fi
done
