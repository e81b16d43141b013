# shellcheck shell=bash
# What the tests in the guest share: the words of tests/ibsim, with the kernel and the device model
# in ibsim's place. A node that is plugged in has a device of its name, and sees no other node's.
source tests/ibsim/checks.sh

# In the guest's seconds, which a busy machine does not shorten. Its pauses cost nothing.
patience=30 between_tries=0.5
daemon_preload=

# model COMMAND...: see model.c.
model() {
    local answer
    echo "$*" >&3
    read -r -t "$patience" answer <&4 || fail "the device model has stopped"
    [ "$answer" = ok ] || { echo "$answer" >&2 && false; }
}

# plug NODE [PLANES]
plug() {
    model plug "$@"
    mkdir -p "$work/sysfs/$1"
    ln -s -t "$work/sysfs/$1" "/sys/devices/virtual/infiniband/$1" \
        ${2:+"/sys/devices/virtual/infiniband/$1_smi"}
}

# start_fabric LEAVES SPINES HOSTS_PER_LEAF NODE...: replaces the last one, and plugs in the nodes.
start_fabric() {
    local node
    stop_fabric
    ip -all netns delete
    mkfifo commands replies
    exec 3<>commands 4<>replies
    "$build/tests/kernel/model" <commands >replies &
    simulator=$!
    model tree "$1" "$2" "$3"
    for node in "${@:4}"; do
        plug "$node"
    done
}

# enter NODE COMMAND...: becomes that command.
enter() {
    # shellcheck disable=SC2016
    exec unshare --mount --propagation unchanged bash -c \
        'mount --bind "$0" /sys/class/infiniband && exec "$@"' "$work/sysfs/$1" "${@:2}"
}

on() {
    (enter "$1" timeout "$patience" "${@:2}")
}

launch() {
    mkdir -p "$1"
    : >"$1/log"
    (cd "$1" && enter "$1" env LD_PRELOAD="$daemon_preload" "${@:2}") </dev/null >"$1/stderr" 2>&1 &
    daemons[$1]=$!
}

kill_daemon() {
    end_process "${daemons[$1]}"
    unset "daemons[$1]"
}

# sysfs NODE FILE: of its first port.
sysfs() {
    echo "$(<"/sys/class/infiniband/$1/ports/1/$2")"
}

guid() {
    local gid
    read -r gid <"/sys/class/infiniband/$1/ports/1/gids/0"
    gid=${gid//:/}
    echo "0x${gid:16}"
}

has_is_sm() {
    (($(sysfs "$1" cap_mask) & 2))
}

lacks() {
    ! "$@" >/dev/null 2>&1
}

# shows NODE FILE VALUE
shows() {
    diff <(echo "$3") <(sysfs "$1" "$2")
}

# The IPoIB interface that the kernel made for the node's first port.
parent_interface() {
    local address interface guid
    guid=$(guid "$1")
    cd /sys/class/net || return
    for interface in *; do
        read -r address <"$interface/address"
        [[ ${address//:/} != *"${guid#0x}" ]] || { echo "$interface" && return; }
    done
}

# start_ipoib NODE PKEY...: gives hostN a network namespace of that name, and in it the interface
# ib0 with 10.0.0.N, and for each P_Key 0x800P the interface ibP with 10.P.0.N.
start_ipoib() {
    local parent p
    parent=$(parent_interface "$1")
    ip netns add "$1"
    {
        for p in "${@:2}"; do
            echo "link add link $parent name child$p type ipoib pkey 0x800$p"
            echo "link set child$p netns $1 name ib$p"
        done
        echo "link set $parent netns $1 name ib0"
    } | ip -batch -
    for p in 0 "${@:2}"; do
        printf '%s\n' "address add 10.$p.0.${1#host}/24 dev ib$p" "link set ib$p up"
    done | ip -n "$1" -batch -
}

# has_carrier NODE INTERFACE: IPoIB has it once it has joined the broadcast group.
has_carrier() {
    ip -n "$1" link show "$2" | grep -q LOWER_UP
}

# pings NODE [FLAG...] ADDRESS
pings() {
    ip netns exec "$1" ping -q -n -c 1 -W 2 "${@:2}" >"$work/pinged"
}
