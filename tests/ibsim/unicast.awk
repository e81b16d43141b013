# After wire.awk, reads `dump_fts -n`, and follows every LID from every switch. It fails on a LID
# that does not arrive or an entry for no port. It writes the entries to the file `entries`, and
# prints which link waits for which on the routes between hosts: a cycle there is a credit loop.
/^0x/ {
    lid = hex($1)
    route[current, lid] = $2 + 0
    print current "," lid "," $2 + 0 >"entries"
    if (!(lid in owner))
        fault("switch " current " has a stale entry for LID " lid)
}
function arrives(at, lid, between_hosts,    hops, link, last) {
    for (hops = 0; hops < 64 && (at, lid) in route; hops++) {
        if (route[at, lid] == 0)
            break
        link = at "/" route[at, lid]
        if (between_hosts && last != "")
            waits[last " " link]
        last = link
        at = peer[at, route[at, lid]]
    }
    return at == owner[lid] && (!(at in switches) || ((at, lid) in route && route[at, lid] == 0))
}
END {
    for (host in leaf_of)
        leaves[leaf_of[host]]
    for (from in switches)
        for (lid in owner)
            if (!arrives(from, lid, from in leaves && owner[lid] in leaf_of))
                fault("LID " lid " is not reached from switch " from)
    for (pair in waits)
        print pair
    exit faults > 0
}
