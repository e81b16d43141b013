# Reads `ibnetdiscover -p`, the first file, for the scripts that follow. A node is its port GUID.
function hex(text,    value, i) {
    sub(/^0x/, "", text)
    for (i = 1; i <= length(text); i++)
        value = value * 16 + index("0123456789abcdef", substr(text, i, 1)) - 1
    return value + 0
}
function fault(text) {
    if (faults++ < 5)
        print text >"/dev/stderr"
}
FILENAME == ARGV[1] {
    if ($7 == "-") {
        owner[$2] = $4
        peer[$4, $3] = $11
        peer_port[$4, $3] = $10
        if ($1 == "SW")
            switches[$4]
        else
            leaf_of[$4] = $11
    }
    next
}
/ of switch / {
    for (i = 1; i < NF; i++)
        if ($i == "guid")
            current = $(i + 1)
}
