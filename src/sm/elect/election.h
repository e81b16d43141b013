/* The other SMs: asking them who they are, and what follows from their answers. It has a scheduler
 * of its own, so that no poll waits behind a bring-up, and it works without a subnet. It decides
 * nothing: the role does. A pointer to a contender lasts until the next election_poll. */
#pragma once

#include "../io/paths.h"

struct contender {
    uint64_t guid;
    struct port_ref port;
    uint16_t lid; /* 0 while it has none. That can change between a request and its retry. */
    struct dr_path path;
    bool polled, answered;
    bool port_answered; /* To election_poll_port. */
    bool key_differs;   /* It shows another SM_Key than ours. */
    uint8_t priority, state;
    int64_t first_seen_us;
    uint8_t keyless_answer[IB_SMP_DATA_SIZE]; /* It stands if no other M_Key gets an answer. */
};

NEVER_NULL struct election *election_new(struct sm *sm);
void election_free(struct election *election);
void election_cancel(struct sm *sm); /* Drops the requests under way. */
void election_forget(struct sm *sm); /* And the contenders. */

/* Lists the present ports that run an SM, and polls all of them or only those that are new. */
void election_poll(struct sm *sm, bool all);
/* Adds a read of that one's PortInfo to the polls under way, over the same route. */
void election_poll_port(struct sm *sm, uint64_t guid);
void election_follow_lids(struct sm *sm, const struct subnet *subnet); /* The master's. */
void election_expect_change(struct sm *sm, uint64_t guid);             /* It counts as new again. */
bool election_is_polling(const struct sm *sm);
bool election_take_news(struct sm *sm); /* Whether a batch of polls has ended since last asked. */
const struct contender *election_find(const struct sm *sm, uint64_t guid);
bool election_outranks_us(const struct sm *sm, const struct contender *contender);
/* The highest of those that last answered in one of the states (a bit for each), or NULL. */
const struct contender *election_highest(const struct sm *sm, unsigned states, bool same_key_only);
/* Makes subnet->sms say who answered, and that we are master. */
void election_record(struct sm *sm);

/* BY_LID is by path too, for as long as the contender has no LID. */
enum election_route { BY_PATH, BY_LID };

/* Single requests. `done` gets the struct sm, and finds the contender's answer filled in. */
void election_ask(struct sm *sm, uint64_t guid, enum election_route route, unsigned timeout_ms,
                  unsigned retries, mad_done *done);
void election_order(struct sm *sm, uint64_t guid, enum ib_sm_order order, mad_done *done);
void election_take_answer(struct sm *sm, const struct mad_request *request,
                          const struct mad_result *result);
/* Reads an attribute of our own port, at hop 0. */
void election_read_self(struct sm *sm, uint16_t attribute, mad_done *done);
/* Sends Trap 144 from `own_lid`, which makes a master look at us again. */
void election_call_attention(struct sm *sm, uint64_t guid, uint16_t own_lid);

bool election_receive(struct sm *sm, const struct mad *mad);
int64_t election_step(struct sm *sm);
