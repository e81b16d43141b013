# After wire.awk, reads `dump_fts -M -n` and lines of "member MLID PORT_GUID". It fails unless a
# packet from one member of each MLID reaches each other member once, and no other host.
/^0x/ {
    mask[current, hex($1)] = hex($2)
    in_tables[hex($1)]
}
$1 == "member" {
    if (!(($2, $3) in member))
        members[$2]++
    member[$2, $3]
    sender[$2] = $3
}
function flood(at, entry, mlid,    port, bits) {
    if (seen[mlid, at]++)
        return fault("MLID " mlid " reaches " at " twice")
    if (!(at in switches))
        return (mlid, at) in member ? reached[mlid]++ : fault("MLID " mlid " leaks to " at)
    bits = mask[at, mlid]
    for (port = 0; bits > 0; port++) {
        if (bits % 2 && port != entry)
            flood(peer[at, port], peer_port[at, port], mlid)
        bits = int(bits / 2)
    }
}
END {
    for (mlid in sender) {
        flood(peer[sender[mlid], 1], peer_port[sender[mlid], 1], mlid)
        if (reached[mlid] != members[mlid] - 1)
            fault("MLID " mlid " reaches " reached[mlid] + 1 " of " members[mlid] " members")
    }
    for (mlid in in_tables)
        if (!(mlid in sender))
            fault("MLID " mlid " has no member, but is still in a switch")
    exit faults > 0
}
