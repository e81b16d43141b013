-- From the schema of 0.1.0. README.md has the rules.

-- While it is empty, stored times are read by the wall clock, as they were written.
CREATE TABLE clock (
    from_ms INTEGER PRIMARY KEY,     -- From this steady time on,
    offset_ms INTEGER NOT NULL,      -- a label is so much later,
    wall_offset_ms INTEGER NOT NULL, -- which shrinks by 9 ms in 10 until it is this.
    boot_id INTEGER NOT NULL         -- Of the host that had this wall clock.
) STRICT;
