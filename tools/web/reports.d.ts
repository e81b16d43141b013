// A row of each report that the pages read, as src/query/reports has them.

type Finding = { level: string; kind: string; subject: string | null; detail: string };
type Value = string | number | null;
type Difference = { object: string; node: string | null; key: string; old: Value; new: Value };
type EndPort = { name: string; node_guid: string; port: number; port_guid: string };

interface Reports {
  cable: { from: string; to: string; destination: string; lid: number; sources: number };
  census: { item: string; up: number; missing: number };
  changes: {
    change: number;
    at: string;
    cause: string;
    who: string | null;
    why: string | null;
    nodes: number;
  };
  diff: Difference;
  faults: {
    a_guid: string | null;
    a_port: number | null;
    state: string | null;
    verdict: string | null;
    evidence: string | null;
  };
  find: {
    kind: string;
    name: string;
    id: string;
    port: number | null;
    detail: string | null;
    exact: number;
  };
  group: EndPort & { joined_as: string };
  host: { port: number; topic: string; state: string; detail: string };
  job: Finding;
  layout: {
    id: number;
    guid: string;
    name: string;
    short_name: string | null;
    tier: number;
    box: number | null;
    state: string;
    cables: string;
  };
  managers: {
    name: string | null;
    node_guid: string | null;
    guid: string;
    state: string;
    priority: number;
    pair: string | null;
  };
  mcast: {
    mgid: string;
    mlid: string;
    shared_with: number;
    pkey: string;
    partition: string | null;
    members: number;
    gbps: number;
    mtu: number;
    sl: number;
    made_by: string;
  };
  members: {
    node: string | null;
    membership: string;
    from: string | null;
    to: string | null;
    from_change: number;
    to_change: number | null;
    by_load: string | null;
    ended_by: string | null;
  };
  moment: {
    at: string;
    change: number;
    cause: string;
    who: string | null;
    why: string | null;
    previous: number | null;
    next: number | null;
  };
  node: {
    name: string;
    type: string;
    guid: string;
    description: string;
    state: string;
    drained: number;
    drain_reason: string | null;
    lid: number | null;
    ports: number;
    system_guid: string | null;
    vendor: string;
    device_id: number;
    built_into: string | null;
    sm: string | null;
  };
  overview: Finding;
  /** A port that was never seen has only its GUID. */
  partition: {
    name: string | null;
    node_guid: string | null;
    port: number | null;
    port_guid: string;
    membership: string;
    idx: number | null;
    state: string;
  };
  partitions: {
    name: string;
    pkey: string;
    full: number;
    limited: number;
    sl: number;
    ipoib: string | null;
  };
  path: {
    from: string;
    port: number | null;
    to: string | null;
    to_port: number | null;
    link: string | null;
    note: string | null;
  };
  pkeys: {
    port: number;
    idx: number | null;
    pkey: string;
    partition: string | null;
    membership: string;
    state: string;
  };

  pulse: {
    change: number;
    changed_at: string | null;
    daemon_alive: number;
    role: string | null;
    replication: string | null;
    counters_at: string | null;
    counters_stale: number | null;
    now: string;
  };
  readings: {
    at: string;
    seconds: number;
    xmit_gbps: number | null;
    rcv_gbps: number | null;
    wait_percent: number | null;
    errors: number | null;
    discards: number | null;
    at_least: number;
  };
  rises: {
    port: number;
    counter: string;
    increase: number;
    at_least: number;
    excuse: string | null;
    last_at: string;
  };
  schema: { view: string; column: string | null; meaning: string };
  /** A row whose `object` is null is a remark, and no difference. */
  show: Difference & { change: number; at: string; sm_guid: string | null; cause: string };

  timeline: { from: string; to: string; changes: number; in_gap: number };
  traffic: { guid: string; percents: string };
  wiring: {
    name: string;
    node_guid: string;
    port: number;
    port_guid: string | null;
    lid: number | null;
    state: string;
    link: string | null;
    gbps: number | null;
    mtu: number | null;
    vls: number | null;
    peer: string | null;
    peer_guid: string | null;
    peer_port: number | null;
    cable: string | null;
    best_gbps: number | null;
    drained: number | null;
    drain_reason: string | null;
    losses: number | null;
    last_lost_at: string | null;
    damped_until: string | null;
    verdict: string | null;
    evidence: string | null;
    notes: string | null;
  };
}
