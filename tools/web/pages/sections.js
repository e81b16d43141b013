/** The sections of the top bar. `key`, typed after g, goes there. */
export const SECTIONS = [
  { path: "", title: "Overview", key: "o" },
  { path: "map", title: "Map", key: "m" },
  { path: "partitions", title: "Partitions", key: "p" },
  { path: "groups", title: "Groups", key: "g" },
  { path: "history", title: "History", key: "h" },
  { path: "job", title: "Job", key: "j" },
  { path: "sql", title: "SQL", key: "s" },
];
