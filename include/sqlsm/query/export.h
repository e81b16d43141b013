/* The subnet in other programs' formats. */
#pragma once

#include "sqlsm/subnet/subnet.h"

#include <stdio.h>

void export_topology(const struct subnet *subnet, FILE *file); /* As ibnetdiscover writes it. */
void export_slurm(const struct subnet *subnet, FILE *file);    /* A topology.conf. */
void export_map(const struct subnet *subnet, FILE *file);      /* Graphviz. It reads the LFTs. */
