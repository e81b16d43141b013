/* The subnet in other programs' formats. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

#include <stdio.h>

void export_topology(const struct subnet *subnet, FILE *file); /* As ibnetdiscover writes it. */
void export_slurm(const struct subnet *subnet, FILE *file);    /* A topology.conf. */
void export_map(const struct subnet *subnet, FILE *file);      /* Graphviz. It reads the LFTs. */

/* One kind of policy, edits included, as a file that loads. `config` is the subnet's own. */
void export_policy(const struct subnet *subnet, const struct config *config,
                   enum document_kind kind, FILE *file);
bool export_has_policy(const struct subnet *subnet,
                       enum document_kind kind); /* A file or an edit. */
