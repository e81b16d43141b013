#!/bin/bash
# plant.sh FOLDER [WORD] shows that storms can fail. It copies the sources to FOLDER, plants each
# bug below in turn (or those with WORD in their name), and runs storms until one catches it.
set -euo pipefail

copy=$1 word=${2:-} missed=0
soak=build/tests/soak/soak

mkdir -p "$copy"
# With new dates, or an object that the last run planted would pass for up to date.
cp -R Makefile mk include migrations schema scripts src tests "$copy"
cd "$copy"
make -s BUILD=build CFLAGS='-O1 -w' "$soak"
cp "$soak" unplanted

# plant NAME FILE OLD NEW
plant() {
    local name=$1 file=$2 old=$3 new=$4 sound verdict seed
    [[ $name == *"$word"* ]] || return 0
    sound=$(<"$file")
    if [[ $sound != *"$old"* ]]; then
        echo "$name: NOT PLANTED, as $file no longer has: $old"
        missed=1
        return
    fi
    printf '%s\n' "${sound/"$old"/"$new"}" >"$file"
    make -s BUILD=build CFLAGS='-O1 -w' "$soak"
    printf '%s\n' "$sound" >"$file"
    for seed in {1..500}; do
        if ! verdict=$("$soak" "$seed" 1 2>/dev/null) && ./unplanted "$seed" 1 >/dev/null; then
            echo "$name: caught by ${verdict%%$'\n'*}"
            return
        fi
    done
    echo "$name: NOT CAUGHT"
    missed=1
}

plant "a join is answered before its commit" src/sm/serve/serve.c \
    'journal_sync(sm, batch_committed);' 'batch_committed(sm, true); journal_sync(sm, NULL);'
plant "commits do not wait for the standby" src/ha/feed.c \
    'return partner_holds(writer, sequence)' 'return true'
plant "a command plans only the ports that it adds" src/plan/scope.c \
    'edited->changed[subnet_find_port(edited->subnet, edit->guid).node] = true;' \
    'edited->changed[subnet_find_port(edited->subnet, edit->guid).node] |= new != NULL;'
plant "a command is said to be on a standby that lags" src/sm/command/command.c \
    'sm->pair.in_step ? COMMAND_ON_STANDBY' 'true ? COMMAND_ON_STANDBY'
plant "commits are not synced" src/store/store.c \
    'PRAGMA synchronous = FULL' 'PRAGMA synchronous = OFF'
plant "a block is sent with no intent recorded" src/sm/program/intent.c \
    'return table_certain(port->tables[write->kind], write->block);' 'return false;'
plant "a rebooted host is trusted to hold its P_Keys" src/sm/discover/port.c \
    'discovery_mark_table_dirty(sm, end_port, kind);' ';'
plant "a sweep ignores PortStateChange" src/sm/discover/poll.c \
    'ib_get(info, SI_PORT_STATE_CHANGE)' 'false'
plant "every sweep does it all again" src/sm/watch/sweep.c \
    'retry_at_sweep(sm);' 'retry_at_sweep(sm); discovery_distrust(sm, "a sweep");'
plant "P_Key indices are forgotten" src/mgr/pkey_index.c \
    'recall(&layout, port->pkeys);' ''
plant "a port that is away loses its LID" src/mgr/lid.c \
    'array_push(&a->absentees, (struct absentee){ref, port->away_since_at_ms});' \
    'subnet_set_lid(a->subnet, ref, 0, 0);'
plant "hosts are not told to reregister" src/plan/decide.c \
    '& IB_CAP_CLIENT_REREGISTER' '& 0'
plant "a master that wakes carries on" src/sm/core.h \
    '#define LEASE_US (' '#define LEASE_US (1000 * '
plant "two masters ignore each other" src/sm/role/master.c \
    '*rival = election_highest(sm, MASTERS, true)' '*rival = NULL'
plant "the SM LID is taken before it is given up" src/mgr/sm_lid.c \
    'ib_get(port->info, PI_LID) != lid ||' 'lid ||'
plant "the mirror keeps deleted rows" src/store/mirror.c \
    'forget_row(subnet, &row, id);' ';'
plant "routes may take any turn" src/route/engine.c \
    '(uint8_t)engines[routes->engine].rule' 'RULE_NONE'
plant "deleted rows leave no history" schema/past.sql \
    'WHERE id <> old.since' 'WHERE 0'

exit "$missed"
