#!/bin/bash
# sqlsm-web over TLS, beside sqlsmd and sqlsm-perfd: metrics, and changes as UFM's clients and the
# pages ask for them.
source scripts/ibsim.sh

# call STATUS METHOD PATH [BODY]: as ann, or with the token. The reply is left in `reply`.
call() {
    local login=(-u ann:secret) status
    [[ $3 != /ufmRestV3/* ]] || login=(-H "Authorization: Basic $token")
    status=$(curl -sS --noproxy '*' --cacert cert.pem --connect-to "::127.0.0.1:$port" \
        "${login[@]}" -H 'Content-Type: application/json; charset=utf-8' -X "$2" \
        ${4:+--data "$4"} -o reply -w '%{http_code}' "https://sm.example$3")
    [ "$status" = "$1" ] || fail "$2 $3 ${4:-} gave $status: $(cat reply)"
}

# replied JQ_CONDITION
replied() {
    jq -e "$1" reply >/dev/null || fail "not $1: $(cat reply)"
}

# As the port itself has them, without the empty slots.
keys_of() {
    on host1 smpquery pkeys "$(rows host1 "SELECT lid FROM nodes WHERE name = '$1'")" |
        grep -o '0x[0-9a-f]\{4\}' | grep -v 0x0000 | xargs
}

start_fabric < <(fat_tree 2 4)
configure host1 'qos TRUE'
echo 'Default=0x7fff, ipoib: ALL=limited; filed=0x10: ALL_CAS=full;' >host1/partitions.conf
start_daemon host1
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sm.example \
    -addext subjectAltName=DNS:sm.example -keyout key.pem -out cert.pem 2>output
echo secret | "$build/sqlsm-web" --users users --add-user ann:admin
token=$("$build/sqlsm-web" --users users --add-token robot:admin)
mkdir web
"$build/sqlsm-web" --db host1/state.db --users users --listen 127.0.0.1:0 --cert cert.pem \
    --key key.pem 2>web/log &
daemons[web]=$!
eventually grep -q 'listening on https' web/log
port=$(sed -n 's/^listening on .*://p' web/log)
await_up host1

echo 'TLS, and only TLS'
call 200 GET /api/v1/pulse
replied '.[0].daemon_alive == 1 and .[0].counters_stale == null'
! curl -fs --noproxy '*' -u ann:secret "http://127.0.0.1:$port/api/whoami" || fail 'plain HTTP'

echo 'A scrape has the last values read, and reads none itself'
plant leaf2 3 SymbolErrorCounter 7
perfd host1 2>output
plant leaf2 3 SymbolErrorCounter 9
call 200 GET /metrics
"$build/tests/promtool" check metrics <reply || fail 'promtool objects to the metrics'
leaf2=$(rows host1 "SELECT guid FROM nodes WHERE name = 'leaf2'")
host2=$(rows host1 "SELECT port_guid FROM ports WHERE name = 'host2'")
host3=$(rows host1 "SELECT port_guid FROM ports WHERE name = 'host3'")
words=$(rows host1 "SELECT PortXmitData FROM port_counters JOIN ports USING (node_guid, port)
                    WHERE name = 'host2'")
for line in "infiniband_switch_port_symbol_error_total{guid=\"$leaf2\",port=\"3\"} 7" \
    "infiniband_hca_port_transmit_data_bytes_total{guid=\"$host2\",port=\"1\"} $((4 * words))" \
    "infiniband_switch_info{guid=\"$leaf2\",switch=\"leaf2\",lid=" \
    "uplink=\"host3\",uplink_guid=\"$host3\"," 'sqlsm_counters_stale 0'; do
    [ "$(grep -cF "$line" reply)" = 1 ] || fail "not once in the metrics: $line"
done
! grep -q qp1_dropped reply || fail 'a counter that the ports lack was given a value'

echo 'The alert rules are sound, and name metrics that there are'
rules=$top/etc/prometheus/alerts.yml
"$build/tests/promtool" check rules "$rules" >output || fail "$(cat output)"
"$build/tests/promtool" test rules "$top/tests/prometheus/alerts_test.yml" >output || fail "$(cat output)"
smq host1 --sql metrics >output
while read -r name; do
    grep -q "('${name#sqlsm_}', 'gauge'" output || fail "there is no metric $name"
done < <(grep -o 'sqlsm_[a-z_]*' "$rules")

echo 'ib-kubernetes adds a port and a virtual function, and removes them'
vf=0200000000000001
add() {
    echo "{\"pkey\": \"$1\", \"index0\": true, \"ip_over_ib\": $2, \"membership\": \"full\"," \
        "\"guids\": [$3]${4:-}}"
}
call 200 POST /ufmRest/resources/pkeys "$(add 0x00A3 true "\"${host2#0x}\", \"$vf\"")"
[[ $(keys_of host2) == '0x80a3 '* ]] || fail "host2 has $(keys_of host2)"
call 200 POST /ufmRest/resources/pkeys "$(add 0x00A3 true "\"$vf\"")"
call 200 GET '/ufmRest/resources/pkeys/?guids_data=true'
replied ".\"0xa3\" | .partition == \"api_pkey_0xa3\" and .ip_over_ib and .guids == (
    [\"${host2#0x}\", \"$vf\"] | map({guid: ., index0: true, membership: \"full\"}))"
answers host1 "SELECT level, subject, detail LIKE '% 0x$vf,%' FROM problems WHERE kind = 'unseen_member'" \
    'notice,api_pkey_0xa3 0x00a3,1' || fail 'nothing says that the function has no key'
smq host1 log --limit 3 >output
grep -q ann output || fail "the history lacks the login: $(cat output)"

echo 'infra-controller sets its limits'
qos() {
    echo "{\"pkey\": \"$1\", \"mtu_limit\": $2, \"service_level\": 3, \"rate_limit\": $3}"
}
call 200 PUT /ufmRestV3/resources/pkeys/qos_conf "$(qos 0xa3 4 2.5)"
call 200 GET '/ufmRestV3/resources/pkeys?qos_conf=true'
replied '."0xa3".qos_conf == {mtu_limit: 4, service_level: 3, rate_limit: 2.5}'

echo 'What cannot be honoured is refused, and changes nothing'
before=$(rows host1 'SELECT max(id) FROM changes')
call 404 PUT /ufmRestV3/resources/pkeys/qos_conf "$(qos 0xa4 4 200.0)"
call 400 PUT /ufmRestV3/resources/pkeys/qos_conf "$(qos 0xa3 3 200.0)"
call 400 PUT /ufmRestV3/resources/pkeys/qos_conf "$(qos 0xa3 4 199)"
call 400 POST /ufmRest/resources/pkeys "$(add 0xa4 true "\"$vf\"" ', "sharp_enabled": true')"
call 400 POST /ufmRest/resources/pkeys "$(add 0xa4 true "\"$vf\", \"host3\"")"
call 400 POST /ufmRest/resources/pkeys "$(add 0x8000 true "\"$vf\"")"
call 409 POST /ufmRest/resources/pkeys "$(add 0xa3 false "\"${host3#0x}\"")"
remove=/ufmRestV3/actions/remove_guids_from_pkey
call 409 POST $remove "{\"pkey\": \"0x10\", \"guids\": [\"${host2#0x}\"]}"
replied '.error | contains("partitions.conf:1")'
call 200 POST $remove '{"pkey": "0xa3", "guids": []}'
call 404 DELETE /ufmRest/resources/pkeys/0xa3
call 200 POST /api/command '{"words": ["drain", "leaf1", "3"], "dry_run": true}'
replied '.rows | any(.item == "outcome" and .detail == "done")'
call 200 POST /api/command '{"words": ["drain", "leaf2"], "dry_run": true, "force": true}'
replied '.outcome == "unconfirmed" and (.rows | length > 2)'
answers host1 'SELECT max(id) FROM changes' "$before" || fail 'something changed'

echo 'The partition goes with its last member'
for _ in 1 2; do
    call 200 POST $remove "{\"pkey\": \"0xa3\", \"guids\": [\"${host2#0x}\", \"$vf\"]}"
done
[[ $(keys_of host2) != *a3* ]] || fail "host2 has $(keys_of host2)"
call 200 GET /ufmRestV3/resources/pkeys/0xa3
[ "$(cat reply)" = '{}' ] || fail "it is still there: $(cat reply)"

echo 'A page drains a cable, and reverts that'
call 200 POST /api/command '{"words": ["drain", "leaf1", "3"], "why": "ticket 17"}'
change=$(jq .change reply)
smq host1 --json "SELECT * FROM changes WHERE id = $change" >reply
replied 'tostring | contains("ticket 17") and contains("ann")'
answers host1 'SELECT count(*) FROM cables WHERE drained' 1 || fail 'not drained'
call 200 POST /api/command "{\"words\": [\"revert\", \"$change\"]}"
answers host1 'SELECT count(*) FROM cables WHERE drained' 0 || fail 'not reverted'

echo 'Without the daemon, it still answers, and says so'
kill_daemon host1
call 503 POST /ufmRest/resources/pkeys "$(add 0xa3 true "\"$vf\"")"
call 200 GET /metrics
grep -qx 'sqlsm_daemon_up 0' reply || fail 'the daemon seems to be up'
echo 'web: passed'
