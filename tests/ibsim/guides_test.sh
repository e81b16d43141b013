#!/bin/bash
# Follows the manual's guides, taking each command from their `console` blocks. What it prints must be
# what the guide shows, but for times, the numbers of changes and the widths of columns; `...` stands
# for any text. The tests play only what an operator does by hand, such as pulling a cable.
source tests/ibsim/checks.sh

current=$build released=$build/released/build
declare -A programs=()
guide='' followed=()

# open_guide NAME [MORE_TOPOLOGY]: on a fat tree of 32 hosts, the first and last being sm1 and sm2.
open_guide() {
    guide=$top/docs/$1.md followed=() programs=([sm1]=$current [sm2]=$current)
    start_fabric < <(fat_tree 2 8 | sed 's/"host1"/"sm1"/; s/"host32"/"sm2"/; /^\[/s/$/\t# lid 0 4xEDR/'
        echo "${2:-}")
}

# Prints the lines of the console blocks, each after its heading and a tab.
examples() {
    awk '/^## / { heading = substr($0, 4) }
         /^```/ { inside = $0 == "```console"; next }
         inside { print heading "\t" $0 }' "$guide"
}

close_guide() {
    diff <(examples | cut -f 1 | sort -u) <(printf '%s\n' "${followed[@]}" | sort -u) ||
        fail "a section of $guide was not followed"
}

normalised() {
    sed -E 's/[0-9-]{10}T[0-9:.]+Z/TIME/g; s/change [0-9]+/change N/; s/^ *[0-9]+( +TIME)/N\1/
            /^[- ]+$/d; s/ +/ /g; s/^ //; s/ $//'
}

run() {
    build=${programs[$1]} start_daemon "$1" -s 0
}

stop() {
    signal "$1" TERM
    expect await_exit "$1"
}

# As the package's scripts do, which tests/kernel/systemd_test.sh runs for real.
install() {
    programs[$1]=$2
    [ -z "${daemons[$1]:-}" ] || { stop "$1" && run "$1"; }
}

# prints HOST COMMAND EXPECTED
prints() {
    local command=${2#sudo } output pattern
    output=$(SQLSM_DB=$work/$1/state.db PATH=${programs[$1]}:$PATH \
        bash -c "${command//\/var\/lib\/sqlsm\/sqlsm.db/$work/$1/state.db}" 2>&1 </dev/null) ||
        output+=$'\n'"and failed with $?"
    pattern=$(normalised <<<"$3" | sed 's/[][*?\\()]/\\&/g; s/\.\.\./*/g')
    pattern=${pattern//$'*\n'/*}
    # shellcheck disable=SC2053
    [[ $output != *'and failed with'* && $(normalised <<<"$output") == ${pattern//$'\n*'/*} ]] ||
        { echo "$output" && false; }
}

# type_in HOST COMMAND EXPECTED: a question is asked again, as an operator would wait for the fabric.
type_in() {
    case $2 in
    "sudo apt-get install ./sqlsm_$("$current/smq" --version | cut -d ' ' -f 2)_amd64.deb") install "$1" "$current" ;;
    'sudo apt-get install --allow-downgrades '*) install "$1" "$released" ;;
    'sudo systemctl stop sqlsmd') stop "$1" ;;
    'sudo systemctl start sqlsmd') run "$1" ;;
    'sudo rm -f /var/lib/sqlsm/'* | 'sudo mv /var/lib/sqlsm/'* | smctl* | echo*)
        prints "$@" >said || fail "$2 printed:"$'\n'"$(cat said)"
        ;;
    smq*) eventually prints "$@" ;;
    *) fail "$guide has a command that cannot be run here: $2" ;;
    esac
}

# follow HEADING...: a bare prompt is sm1's.
follow() {
    local heading lines line host command expected
    for heading; do
        mapfile -t lines < <(examples | sed -n "s/^$heading\t//p")
        command=
        for line in "${lines[@]}" '$ '; do
            if [[ $line =~ ^(sm[12])?\$\ (.*) ]]; then
                local next=("${BASH_REMATCH[@]}")
                [ -z "$command" ] || type_in "$host" "$command" "$expected"
                host=${next[1]:-sm1} command=${next[2]} expected=
            else
                expected+=$line$'\n'
            fi
        done
        followed+=("$heading")
    done
}

read_counters() {
    perfd sm1 2>said || fail "$(cat said)"
}

routes_to_hosts() {
    rows sm1 "SELECT n.name, r.lid, r.port FROM routes r JOIN nodes n ON n.guid = r.switch_guid
              JOIN ports p ON p.lid = r.lid AND p.type = 'ca' ORDER BY 1, 2"
}

test_find_a_bad_cable() {
    open_guide find-a-bad-cable
    bring_up sm1
    routes_to_hosts >before
    read_counters
    plant leaf3 6 SymbolErrorCounter 48000
    plant leaf5 1 SymbolErrorCounter 2
    read_counters
    follow 'Find it' 'Move the traffic off it'
    converge sm1 console 'Unlink "leaf3"[6]'
    converge sm1 console 'ReLink "leaf3"[6]'
    plant leaf3 6 LinkDownedCounter 1
    read_counters
    follow 'Replace it, and check the new one' 'Put it back in use'
    expect diff before <(routes_to_hosts)
    close_guide
}

test_explain_a_slow_job() {
    open_guide explain-a-slow-job
    bring_up sm1
    read_counters
    converge sm1 console 'Unlink "leaf2"[5]'
    plant leaf3 6 SymbolErrorCounter 48000
    plant leaf3 1 PortXmitDiscards 480
    read_counters
    follow Ask 'See where the routes went' 'Look at a congested port'
    close_guide
}

test_add_a_tenant() {
    open_guide add-a-tenant
    bring_up sm1
    follow 'Close the default partition' 'Make the partition' 'Share the storage' 'Check it'
    expect test "$(observer=sm1 keys_of "$(lid_of sm1 host5)")" = '7fff fffe 7ffd'
    follow 'Take a host out, or end the tenant'
    expect test "$(observer=sm1 keys_of "$(lid_of sm1 host5)")" = 7fff
    close_guide
}

# spare_switch NAME PEER: ibsim gives a port its speed only with a cable, so two spares are joined.
spare_switch() {
    local port
    printf 'Switch\t10 "%s"\t# "spine2"\n' "$1"
    for port in {1..8}; do
        printf '[%d]\t"%s"[%d]\t# lid 0 4xEDR\n' "$port" "$2" "$port"
    done
    echo
}

test_replace_a_switch() {
    local leaf
    open_guide replace-a-switch "$(spare_switch spare other && spare_switch other spare)"
    console 'Unlink "spare"'
    bring_up sm1
    routes_to_hosts >before
    follow 'Note the cabling' 'Move the traffic off it'
    converge sm1 console 'Unlink "spine2"'
    for leaf in {1..8}; do
        converge sm1 console "Link \"leaf$leaf\"[6] \"spare\"[$leaf]"
    done
    follow 'Swap it, and check the cables' 'Forget the old one'
    expect diff before <(routes_to_hosts)
    expect test "$(logged sm1 'routing: planned')" = 1
    close_guide
}

test_upgrade_the_pair() {
    if [ ! -x "$released/sqlsmd" ]; then
        echo "[  SKIPPED ] this checkout lacks the history of the last release" >&2
        return
    fi
    open_guide upgrade-the-pair
    programs=([sm1]=$released [sm2]=$released)
    pair sm1 sm2
    configure sm2 'ha_takeover_ms 60000' # A busy machine must add no takeover to the guide's.
    configure sm1 'ha_takeover_ms 60000'
    run sm1
    await_up sm1
    run sm2
    follow 'Check that both are well' 'Upgrade the standby' 'Going back'
    follow 'Upgrade the standby' 'Upgrade the master'
    expect is_healthy sm1
    close_guide
}

run_tests "$@"
