#!/bin/bash
# The Debian package under a live systemd and udev. The tests are one story, and run in order.
source tests/kernel/guest.sh

state=/var/lib/sqlsm log=/var/log/sqlsm/sqlsm.log

show_logs() {
    journalctl --no-pager -n 20 -u "sqlsm*" -u probe
    tail -n 15 /var/log/sqlsm/*.log
}

# package DPKG_ARGUMENT...: it must have nothing to complain of, either.
package() {
    dpkg "$@" >dpkg.out 2>&1 && ! grep -iE 'error|fail|warning' dpkg.out | grep -v 'not empty' && return
    cat dpkg.out && false
}

# property UNIT NAME
property() {
    systemctl show --value -p "$2" "$1"
}

# has UNIT NAME VALUE
has() {
    diff <(echo "$3") <(property "$1" "$2")
}

# ask [--db FILE] SQL: by the installed smq, as `rows` does.
ask() {
    command smq --csv "$@" | tail -n +2 | tr -d '\r'
}

says() {
    diff <(echo "$2") <(ask "$1")
}

# as_member_of GROUP COMMAND...
as_member_of() {
    setpriv --reuid nobody --regid nogroup --groups "$1" "${@:2}"
}

journal_has() {
    grep -q "$2" <(journalctl -u "$1")
}

our_units() {
    systemctl "$@" --no-legend 'sqlsm*' || true
}

start_and_await() {
    expect systemctl start "$1"
    eventually has "$1" StatusText 'Master, subnet up'
}

test_installing_starts_and_enables_nothing() {
    start_fabric 2 2 3 host1
    expect package -i /root/current.deb
    expect test -z "$(our_units list-units --state=active,activating,failed)"
    expect test -z "$(our_units list-unit-files --state=enabled)"
    expect shows host1 state '2: INIT'
}

test_a_start_loads_the_module_and_is_ready_with_its_port_open() {
    expect test ! -e /dev/infiniband/umad0
    expect systemctl start sqlsmd
    expect has_is_sm host1
    eventually has sqlsmd StatusText 'Master, subnet up'
    expect has sqlsmd NRestarts 0
    expect model check host1
    expect as_member_of sqlsm smq status >/dev/null
}

test_a_start_with_a_bad_option_fails() {
    echo 'lmc many' >/etc/sqlsm/bad.conf
    echo 'SQLSMD_FLAGS="-F /etc/sqlsm/bad.conf"' >/etc/default/sqlsm.0x1
    expect lacks systemctl start sqlsmd@0x1
    eventually journal_has sqlsmd@0x1 'bad.conf:1: bad lmc'
    systemctl stop sqlsmd@0x1
    systemctl reset-failed
}

test_the_sandbox_admits_umad_and_little_else() {
    local process
    process=/proc/$(property sqlsmd MainPID)
    expect grep -q infiniband/umad0 <(ls -l "$process/fd")
    expect grep -q infiniband/issm0 <(ls -l "$process/fd")
    expect test "$(grep -cE "^(Seccomp:.2|NoNewPrivs:.1|CapEff:.0+|Uid:.$(id -u sqlsm).*)\$" "$process/status")" = 4

    # The daemon's own unit, running a probe in its place. The modes would allow each of these.
    chmod 666 /dev/ttyS0
    mkdir -m 777 /opt
    cat >/usr/bin/probe <<'END'
#!/bin/sh
for file in /dev/infiniband/umad0 /var/lib/sqlsm/probe /dev/ttyS0 /opt/probe; do
    if (: >>"$file") 2>/dev/null; then echo "$file"; fi
done >/var/lib/sqlsm/opened
END
    chmod 755 /usr/bin/probe
    sed -e 's|^ExecStart=.*|ExecStart=/usr/bin/probe|; s/^Type=.*/Type=oneshot/; /^Restart=/d' \
        /lib/systemd/system/sqlsmd.service >/run/systemd/system/probe.service
    expect systemctl start probe
    expect diff $state/opened <(printf '%s\n' /dev/infiniband/umad0 $state/probe)
    expect as_member_of sqlsm sh -c ': >>/dev/ttyS0 && : >/opt/probe'
    rm $state/{opened,probe}
}

test_readers_get_neither_the_fabric_nor_the_keys() {
    local file
    for file in /dev/infiniband/{umad,issm}0 /etc/sqlsm/sqlsm.conf; do
        expect test -e "$file"
        expect lacks as_member_of sqlsm head -c 0 "$file"
    done
}

test_a_reload_takes_the_files_or_fails() {
    mkdir /etc/opensm
    echo 'Default=0x7fff: ALL=full; a=1: ALL=full;' >/etc/opensm/partitions.conf
    expect systemctl reload sqlsmd
    expect shows host1 pkeys/1 0x8001
    echo 'lmc many' >>/etc/sqlsm/sqlsm.conf
    expect lacks systemctl reload sqlsmd
    eventually journal_has sqlsmd 'sqlsm.conf:[0-9]*: bad lmc'
    expect has sqlsmd ActiveState active
    sed -i '$d' /etc/sqlsm/sqlsm.conf
}

test_the_control_group_may_give_commands_and_readers_may_not() {
    local add=(smctl partition add tenant --pkey 2 host1)
    expect lacks as_member_of sqlsm,sqlsm-web "${add[@]}"
    echo 'control_group sqlsm-web' >>/etc/sqlsm/sqlsm.conf
    expect systemctl reload sqlsmd
    expect lacks as_member_of sqlsm "${add[@]}"
    expect as_member_of sqlsm,sqlsm-web "${add[@]}" >/dev/null
    expect shows host1 pkeys/2 0x8002
}

# http METHOD PATH [BODY]: as the user ann.
http() {
    local body=${3:-} server
    exec {server}<>/dev/tcp/127.0.0.1/7472 || return
    printf '%s\r\n' "$1 $2 HTTP/1.0" 'Host: localhost' 'Content-Type: application/json' \
        "Authorization: Basic $(printf 'ann:a long password' | base64)" \
        "Content-Length: ${#body}" '' >&"$server"
    printf %s "$body" >&"$server"
    cat <&"$server" >reply
    exec {server}>&-
    grep -q '^HTTP/1.. 200' reply
}

test_the_web_server_has_a_user_of_its_own() {
    local file
    expect sqlsm-web --users /etc/sqlsm/web.users --add-user ann:admin <<<'a long password'
    expect systemctl start sqlsm-web
    eventually http GET /metrics
    expect grep -q '^sqlsm_' reply
    expect test "$(stat -c %U "/proc/$(property sqlsm-web MainPID)")" = sqlsm-web
    expect http POST /api/command '{"words": ["partition", "remove", "tenant"]}'
    expect shows host1 pkeys/2 0x0000
    expect grep -qw ann <(command smq log)
    for file in /dev/infiniband/{umad,issm}0 /etc/sqlsm/sqlsm.conf; do
        expect lacks setpriv --reuid sqlsm-web --regid sqlsm-web --init-groups head -c 0 "$file"
    done
}

test_a_rotated_log_goes_on_in_a_new_file() {
    expect logrotate --force /etc/logrotate.d/sqlsm
    model unlink leaf1 4
    eventually grep -q 'link down: leaf1/4' $log
    expect lacks grep leaf1/4 $log.1
    expect as_member_of sqlsm head -c 0 $log
}

test_the_watchdog_spares_an_idle_daemon_and_replaces_a_frozen_one() {
    sleep 70
    expect has sqlsmd NRestarts 0
    kill -STOP "$(property sqlsmd MainPID)"
    sleep 30
    eventually has sqlsmd NRestarts 1
    eventually has sqlsmd StatusText 'Master, subnet up'
    expect journal_has sqlsmd 'Watchdog timeout'
    expect model check host1
}

# swept [--db FILE]: the collector has read that database's ports.
swept() {
    (($(ask "$@" 'SELECT count(*) FROM port_counters') > 0))
}

test_the_collector_reads_counters_and_its_hook_gets_no_key() {
    cat >/usr/bin/hook <<'END'
#!/bin/sh
grep -q missing_host_cable || exit 0
for file in /var/lib/sqlsm/sqlsm.db /var/lib/sqlsm/sqlsm.db.keys /etc/sqlsm/sqlsm.conf; do
    if head -c 0 "$file"; then echo "read $file"; fi
done >/var/lib/sqlsm/counters.d/trying
for file in /dev/infiniband/umad0 /dev/infiniband/issm0 /var/lib/sqlsm/planted; do
    if test -w "$file" || test -w "${file%/planted}"; then echo "wrote $file"; fi
done >>/var/lib/sqlsm/counters.d/trying
smctl sweep 2>&1 | grep -o 'may only drain' >>/var/lib/sqlsm/counters.d/trying
mv /var/lib/sqlsm/counters.d/trying /var/lib/sqlsm/counters.d/tried
END
    chmod 755 /usr/bin/hook
    echo 'SQLSM_PERFD_FLAGS="--interval 5 --hook /usr/bin/hook"' >>/etc/default/sqlsm
    expect systemctl start sqlsm-perfd
    eventually swept
    expect test ! -e $state/sqlsm.db.keys
    printf '%s\n' 'm_key 0x1234' 'bad_cable_drain_limit 1' 'bad_cable_link_downs 1' >>/etc/sqlsm/sqlsm.conf
    expect systemctl reload sqlsmd
    expect test -e $state/sqlsm.db.keys
    model unlink leaf2 1
    eventually test -e $state/counters.d/tried
    expect diff $state/counters.d/tried - <<END
read $state/sqlsm.db
wrote /dev/infiniband/umad0
may only drain
END
}

test_the_collector_drains_a_bad_cable() {
    model link leaf1 4 spine1 1
    eventually grep -q 'link up: leaf1/4' $log
    model unlink leaf2 4
    eventually grep -q 'link down: .*leaf2/4' $log
    model link leaf2 4 spine1 2
    eventually says "SELECT count(*) FROM changes WHERE who GLOB 'sqlsm-perfd through sqlsm-perfd*'" 1
    expect says 'SELECT a_name, a_port FROM cables WHERE drained' leaf2,4
    sed -i '$d' /etc/default/sqlsm
    sed -i '/^m_key 0x1234/,$d' /etc/sqlsm/sqlsm.conf
    expect systemctl reload sqlsmd
}

test_a_stop_is_clean() {
    expect systemctl stop sqlsmd sqlsm-perfd sqlsm-web
    expect has sqlsm-web Result success
    expect has sqlsmd Result success
    expect has sqlsm-perfd Result success
    expect lacks has_is_sm host1
}

test_two_rails_have_an_instance_each() {
    local rail guid
    model host rail2 1
    model host peer2 1
    model link rail2 1 peer2 1
    plug rail2
    for rail in host1 rail2; do
        guid=$(guid $rail)
        start_and_await "sqlsmd@$guid"
        expect systemctl start "sqlsm-perfd@$guid"
        eventually swept --db "$state/$guid.db"
        expect grep -q "using $rail port 1" "/var/log/sqlsm/$guid.log"
        command smq --db "$state/$guid.db" metrics >$rail.prom
    done
    expect test "$(ask --db "$state/$guid.db" 'SELECT count(*) FROM nodes')" = 2
    expect shows rail2 state '4: ACTIVE'
    expect systemctl reload "sqlsmd@$guid"
    # node_exporter refuses a series that two files hold.
    expect grep -q '^sqlsm_' rail2.prom
    expect test -z "$(sed -n 's/^\(sqlsm_.*\) [^ ]*$/\1/p' ./*.prom | sort | uniq -d)"
}

test_removing_stops_everything_and_keeps_the_databases() {
    local before
    before=$(ls $state/*.db $state/counters.d/*.counters)
    expect package --remove sqlsm
    expect test -z "$(our_units list-units --state=active,activating)"
    expect lacks has_is_sm rail2
    expect test "$(stat -c %U /dev/infiniband/umad0)" = root
    expect lacks setpriv --reuid sqlsm-perfd --regid sqlsm --clear-groups test -w /dev/infiniband/umad0
    expect package --purge sqlsm
    expect diff <(echo "$before") <(ls $state/*.db $state/counters.d/*.counters)
    expect test ! -e /etc/sqlsm/web.users
}

test_installing_beside_opensm_leaves_it_master_and_can_observe_it() {
    rm -rf $state{,-perfd} /etc/{opensm,sqlsm} /etc/default/sqlsm.*
    start_fabric 2 2 3 host1
    mount --make-private /sys # systemd shares mounts, and OpenSM is given a view of its own.
    bring_up_opensm host1
    expect package -i /root/current.deb
    expect test -z "$(our_units list-units --state=active,activating,failed)"
    expect systemctl start sqlsm-observe
    eventually has sqlsm-observe StatusText Observing
    expect says 'SELECT guid, state FROM sms' "$(guid host1),master"
    expect logrotate --force /etc/logrotate.d/sqlsm
    model unlink leaf1 4
    patience=120 eventually grep -q 'SUBNET SEEN.*leaf1/4' $log

    kill_daemon host1
    start_and_await sqlsmd
    expect has sqlsm-observe ActiveState inactive
    expect model check host1
}

test_an_upgrade_from_the_last_release_keeps_the_subnet_and_its_history() {
    local lids='SELECT port_guid, lid FROM ports ORDER BY 1, 2' causes='SELECT cause FROM changes'
    local process
    [ -e /root/released.deb ] || { echo "Left out: this clone lacks the last release" && return; }
    expect package --purge sqlsm
    rm -r $state
    start_fabric 2 2 3 host1
    expect package -i /root/released.deb
    expect systemctl -q enable --now sqlsmd
    eventually has sqlsmd StatusText 'Master, subnet up'
    model unlink leaf1 4
    eventually grep -q 'link down: leaf1/4' $log
    ask "$lids" >old_lids
    ask "$causes ORDER BY id" >old_causes
    process=$(property sqlsmd MainPID)

    expect package -i /root/current.deb
    expect lacks has sqlsmd MainPID "$process"
    eventually has sqlsmd StatusText 'Master, subnet up'
    expect grep -q 'SUBNET UP.* 0 Sets' $log
    expect diff <(our_units list-units --state=active --plain | cut -d ' ' -f 1) - <<<sqlsmd.service
    expect has sqlsmd UnitFileState enabled
    expect says "$lids" "$(<old_lids)"
    expect says "$causes ORDER BY id LIMIT $(wc -l <old_causes)" "$(<old_causes)"
    expect test -e $state/sqlsm.db.before-v2
    expect model check host1
}

run_tests "$@"
