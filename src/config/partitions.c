/* Which partitions a port is in. */
#include "partitions_private.h"

#include <string.h>

static const struct partition_listing no_mention;

static const struct partition_listing *later(const struct partition_listing *a,
                                             const struct partition_listing *b)
{
    return a->order > b->order ? a : b;
}

/* The first listing at or after this pair. */
static size_t find_listing(const struct partition_rules *rules, uint64_t guid, size_t partition)
{
    size_t low = 0, high = rules->n_listings;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct partition_listing *listing = &rules->listings[middle];

        if (listing->guid != guid ? listing->guid < guid : listing->partition < partition)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t partition_first_listing(const struct partition_rules *rules, uint64_t guid)
{
    return find_listing(rules, guid, 0);
}

static size_t partition_listed_at(const struct partition_rules *rules, size_t at, uint64_t guid)
{
    return at < rules->n_listings && rules->listings[at].guid == guid
               ? rules->listings[at].partition
               : rules->n;
}

static const struct partition_listing *keyword_mention(const struct partition_keywords *keywords,
                                                       struct partition_port port)
{
    bool known_type = port.type >= IB_CA && port.type <= IB_ROUTER;

    return later(known_type ? &keywords->mentions[port.type] : &no_mention,
                 port.is_self ? &keywords->mentions[KEYWORD_SELF] : &no_mention);
}

static enum membership membership_by(const struct partition_listing *mention, size_t partition,
                                     struct partition_port port)
{
    if (partition == 0 && port.is_self && mention->membership != MEMBER_BOTH)
        return MEMBER_FULL;
    return mention->membership;
}

static size_t filed_grants(const struct partition_rules *rules, struct partition_port port,
                           struct partition_grant *grants)
{
    size_t listing = find_listing(rules, port.guid, 0), keywords = 0, n = 0;
    struct partition_grant *at_index0 = NULL;
    uint32_t index0_order = 0;

    for (;;) {
        size_t listed = partition_listed_at(rules, listing, port.guid);
        size_t named =
            keywords < rules->n_keywords ? rules->keywords[keywords].partition : rules->n;
        size_t partition = MIN(listed, named);
        const struct partition_listing *mention = &no_mention;

        if (partition == rules->n)
            break;
        if (listed == partition)
            mention = &rules->listings[listing++];
        if (named == partition)
            mention = later(mention, keyword_mention(&rules->keywords[keywords++], port));
        enum membership membership = membership_by(mention, partition, port);

        if (membership == MEMBER_NONE)
            continue;
        if (mention->indx0 && mention->order > index0_order) {
            index0_order = mention->order;
            at_index0 = &grants[n];
        }
        grants[n++] = (struct partition_grant){.partition = partition, .membership = membership};
    }
    if (at_index0)
        at_index0->indx0 = true;
    return n;
}

size_t partition_first_addition(const struct partition_rules *rules, uint64_t guid)
{
    size_t low = 0, high = rules->n_additions;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (rules->additions[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns how many grants there then are. */
static size_t add_grant(struct partition_grant *grants, size_t n,
                        const struct partition_addition *addition)
{
    size_t at = n;

    while (at > 0 && grants[at - 1].partition >= addition->partition)
        at--;
    if (at == n || grants[at].partition != addition->partition) {
        memmove(&grants[at + 1], &grants[at], (n++ - at) * sizeof(*grants));
        grants[at] = (struct partition_grant){.partition = addition->partition};
    }
    grants[at].membership = MAX(grants[at].membership, addition->membership);
    return n;
}

size_t partition_grants(const struct partition_rules *rules, struct partition_port port,
                        struct partition_grant *grants)
{
    const struct partition_addition *at_index0 = NULL;
    size_t n = filed_grants(rules, port, grants);

    for (size_t i = partition_first_addition(rules, port.guid);
         i < rules->n_additions && rules->additions[i].guid == port.guid; i++) {
        n = add_grant(grants, n, &rules->additions[i]);
        if (rules->additions[i].index0_rank > (at_index0 ? at_index0->index0_rank : 0))
            at_index0 = &rules->additions[i];
    }
    for (size_t i = 0; at_index0 && i < n; i++)
        grants[i].indx0 = grants[i].partition == at_index0->partition;
    return n;
}

static int compare_keywords(const void *partition, const void *keywords)
{
    size_t a = *(const size_t *)partition;
    size_t b = ((const struct partition_keywords *)keywords)->partition;

    return (a > b) - (a < b);
}

static const struct partition_listing *
deciding_mention(const struct partition_rules *rules, size_t partition, struct partition_port port)
{
    size_t listing = find_listing(rules, port.guid, partition);
    const struct partition_keywords *keywords = bsearch(
        &partition, rules->keywords, rules->n_keywords, sizeof(*keywords), compare_keywords);
    const struct partition_listing *mention =
        keywords ? keyword_mention(keywords, port) : &no_mention;

    if (partition_listed_at(rules, listing, port.guid) == partition)
        mention = later(mention, &rules->listings[listing]);
    return mention;
}

enum membership partition_membership(const struct partition_rules *rules, size_t partition,
                                     struct partition_port port)
{
    enum membership filed =
        membership_by(deciding_mention(rules, partition, port), partition, port);

    for (size_t i = partition_first_addition(rules, port.guid);
         i < rules->n_additions && rules->additions[i].guid == port.guid; i++)
        if (rules->additions[i].partition == partition)
            return MAX(filed, (enum membership)rules->additions[i].membership);
    return filed;
}

unsigned partition_granting_line(const struct partition_rules *rules, size_t partition,
                                 struct partition_port port)
{
    return rules->from_file ? deciding_mention(rules, partition, port)->line : 0;
}

bool partition_group_is_ip(const struct partition_group *group)
{
    uint64_t signature = ib_get(group->mgid, MGID_SIGNATURE);

    return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}

void partition_group_mgid(const struct partition_group *group, uint16_t key,
                          uint8_t mgid[IB_GID_SIZE])
{
    memcpy(mgid, group->mgid, IB_GID_SIZE);
    if (partition_group_is_ip(group))
        ib_put(mgid, MGID_PKEY, key | IB_PKEY_FULL);
}
