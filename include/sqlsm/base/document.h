/* A piece of policy as text. The configuration reads these; the subnet keeps those in force. */
#pragma once

#include "sqlsm/base/cow.h"

/* The numbers are stored: add at the end. */
enum document_kind {
    DOCUMENT_OPTIONS, /* The policy options in canonical form, never a key. */
    DOCUMENT_PARTITIONS,
    DOCUMENT_QOS_POLICY,
    DOCUMENT_DRAIN,
    DOCUMENT_ROOT_GUIDS,
    DOCUMENT_IO_GUIDS,
    DOCUMENT_CN_GUIDS,
    DOCUMENT_ROUTING_ORDER,
    DOCUMENT_LFT_DUMP,
    DOCUMENT_NODE_NAMES,
    DOCUMENT_CABLING_PLAN,
    DOCUMENT_KINDS
};

struct document {
    struct cow cow;
    const struct blob *path;
    const struct blob *text;  /* NULL if there is no such file. */
    const struct blob *error; /* Why it was refused, with file and line; NULL if it is good. */
    int64_t owner_uid;        /* -1 if there is no file. */
    int64_t modified_at_ms;
    int64_t loaded_at_ms;
    int64_t loaded_by_uid; /* Who sent the signal, or started the daemon. */
};

NEVER_NULL struct document *document_new(void);
const char *document_kind_name(enum document_kind kind);
