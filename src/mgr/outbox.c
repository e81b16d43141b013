#include "sqlsm/mgr/outbox.h"

#include <string.h>

enum { COPY_AREA_SIZE = 32768 };

size_t write_size(unsigned kind)
{
    return kind == WRITE_PORT_INFO     ? IB_SMP_DATA_SIZE
           : kind == WRITE_SWITCH_INFO ? IB_SWITCH_INFO_SIZE
                                       : table_block_size(kind);
}

const char *write_name(unsigned kind)
{
    return kind == WRITE_PORT_INFO     ? "PortInfo"
           : kind == WRITE_SWITCH_INFO ? "SwitchInfo"
                                       : table_descriptors[kind].name;
}

static struct write *add(struct outbox *out, struct port_ref ref, unsigned kind, uint32_t block,
                         const uint8_t *data)
{
    array_push(&out->writes, (struct write){.data = data,
                                            .node = ref.node,
                                            .block = block,
                                            .wave = out->wave,
                                            .port = ref.port,
                                            .kind = (uint8_t)kind});
    return &out->writes.items[out->writes.n - 1];
}

struct write *outbox_add(struct outbox *out, struct port_ref ref, unsigned kind, uint32_t block,
                         const void *data)
{
    size_t size = write_size(kind);

    if (out->spare_size < size) {
        struct blob *area = blob_new(NULL, COPY_AREA_SIZE);

        out->spare_held = out->held.n;
        array_push(&out->held, (struct outbox_data){.object = area});
        out->spare = area->bytes;
        out->spare_size = area->size;
    }
    const uint8_t *copy = memcpy(out->spare, data, size);

    out->spare += size;
    out->spare_size -= size;
    out->held.items[out->spare_held].end = out->writes.n + 1;
    return add(out, ref, kind, block, copy);
}

void outbox_add_block(struct outbox *out, struct port_ref ref, const struct table *table,
                      uint32_t block)
{
    if (out->held.n == 0 || out->held.items[out->held.n - 1].object != table)
        array_push(&out->held, (struct outbox_data){.object = cow_retain(table)});
    out->held.items[out->held.n - 1].end = out->writes.n + 1;
    add(out, ref, table->kind, block, table_block(table, block));
}

void outbox_make_room(struct outbox *out, size_t n_writes)
{
    if (out->writes.n + n_writes <= out->writes.capacity)
        return;
    out->writes.capacity = out->writes.n + n_writes;
    out->writes.items = xrealloc(out->writes.items, out->writes.capacity * sizeof(struct write));
}

void outbox_next_wave(struct outbox *out)
{
    if (out->writes.n && out->writes.items[out->writes.n - 1].wave == out->wave)
        out->wave++;
}

void outbox_append(struct outbox *out, struct outbox *later)
{
    if (out->writes.n == 0) {
        outbox_free(out);
        *out = *later;
        *later = (struct outbox){0};
        return;
    }
    outbox_next_wave(out);
    outbox_make_room(out, later->writes.n);
    for_each_item (held, &later->held)
        array_push(&out->held,
                   (struct outbox_data){cow_retain(held->object), out->writes.n + held->end});
    for_each_item (write, &later->writes) {
        write->wave += out->wave;
        array_push(&out->writes, *write);
    }
    out->wave += later->wave;
    outbox_free(later);
}

void outbox_release_data(struct outbox *out, size_t n_writes)
{
    while (out->n_released < out->held.n && out->held.items[out->n_released].end <= n_writes)
        cow_release(out->held.items[out->n_released++].object);
}

void outbox_free(struct outbox *out)
{
    outbox_release_data(out, SIZE_MAX);
    array_free(&out->held);
    array_free(&out->writes);
    *out = (struct outbox){0};
}
