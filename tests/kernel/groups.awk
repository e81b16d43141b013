# Reads `ip link` and `ip maddress` of several hosts, then rows of "row,MGID,PORT_GUID". Prints each
# membership that only one side has, and fails if there is any.

# IPoIB's address is four bytes and a GID.
function gid_of(address) {
    gsub(":", "", address)
    return substr(address, 9)
}

function written_out(gid,    parts, n, i, text) {
    n = split(gid, parts, ":")
    for (i = 1; i <= n; i++)
        text = text substr(ZEROS, 1, parts[i] == "" ? 4 * (9 - n) : 4 - length(parts[i])) parts[i]
    return text
}

function complain(text) {
    print text
    failed = 1
}

BEGIN { ZEROS = "00000000000000000000000000000000" }
/^[0-9]+: .*</ {
    number = $1
    has_carrier[number] = /LOWER_UP/
    if ($2 ~ /^ib[01]/ && !has_carrier[number])
        complain("no carrier: " $0)
}
/^[0-9]+:\t/ { number = $1 }
$1 == "link/infiniband" { guid = "0x" substr(gid_of($2), 17) }
$1 == "link/infiniband" && has_carrier[number] { wanted[gid_of($4), guid] }
$1 == "link" && has_carrier[number] { wanted[gid_of($2), guid] }
/^row,/ {
    split($0, fields, /[,\r]/)
    stored[written_out(fields[2]), fields[3]]
}
END {
    for (membership in wanted)
        if (!(membership in stored))
            complain("not stored: " membership)
    for (membership in stored)
        if (!(membership in wanted))
            complain("not wanted: " membership)
    exit failed
}
