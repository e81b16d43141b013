#!/bin/sh
# usage: fat-tree.sh LEVELS RADIX
# Writes a fat tree of 2 or 3 levels in ibsim's format: host1..., leaf1..., middle1... and
# spine1.... A leaf has its hosts on the lower half of its ports; every switch has two spare ports.
set -eu
awk -v levels="$1" -v radix="$2" '
function attach(node) {
    if (!(node in ports))
        order[++nodes] = node
    return ++ports[node]
}
function cable(a, b,    a_port, b_port) {
    a_port = attach(a)
    b_port = attach(b)
    cables[a] = cables[a] sprintf("[%d]\t\"%s\"[%d]\n", a_port, b, b_port)
    cables[b] = cables[b] sprintf("[%d]\t\"%s\"[%d]\n", b_port, a, a_port)
}
BEGIN {
    half = radix / 2
    leaves = levels == 2 ? radix : radix * half
    for (leaf = 0; leaf < leaves; leaf++) {
        for (i = 1; i <= half; i++)
            cable("host" (leaf * half + i), "leaf" (leaf + 1))
        for (i = 1; i <= half; i++)
            cable("leaf" (leaf + 1), levels == 2 ? "spine" i : "middle" (leaf - leaf % half + i))
    }
    for (middle = 0; levels == 3 && middle < leaves; middle++)
        for (i = 1; i <= half; i++)
            cable("middle" (middle + 1), "spine" (middle % half * half + i))
    for (i = 1; i <= nodes; i++) {
        node = order[i]
        if (node ~ /^host/)
            printf "Hca\t1 \"%s\"\n%s\n", node, cables[node]
        else
            printf "Switch\t%d \"%s\"\n%s\n", radix + 2, node, cables[node]
    }
}'
