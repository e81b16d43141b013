#include "keeper_thread.h"

#include "clock.h"
#include "mailbox.h"
#include "sqlsm/ha/keeper.h"
#include "sqlsm/ha/link.h"

#include <sys/eventfd.h>
#include <systemd/sd-id128.h>
#include <unistd.h>

struct keeper_thread {
    struct keeper *keeper;
    struct link *link;
    keeper_reporter *report;
    keeper_owner_clock *owner_alive_us;
    void *context;
    struct mailbox requests; /* A NULL one ends the thread. */
    int bell;
    pthread_t thread;
};

static void pass_event(void *context, const struct keeper_event *event)
{
    struct keeper_thread *self = context;

    self->report(self->context, event);
}

static void send_frame(void *context, const void *frame, size_t size)
{
    link_send(((struct keeper_thread *)context)->link, frame, size);
}

static void close_link(void *context)
{
    link_hang_up(((struct keeper_thread *)context)->link);
}

static void link_came_up(void *context)
{
    keeper_link_up(((struct keeper_thread *)context)->keeper);
}

static void link_went_down(void *context)
{
    keeper_link_down(((struct keeper_thread *)context)->keeper);
}

static void frame_arrived(void *context, const void *frame, size_t size)
{
    keeper_receive(((struct keeper_thread *)context)->keeper, frame, size);
}

static void *run(void *argument)
{
    struct keeper_thread *self = argument;
    int64_t wake_us = 0;

    for (bool stopping = false; !stopping; wake_us = keeper_step(self->keeper)) {
        eventfd_t rings;

        if (keeper_keep_up(self->keeper, self->owner_alive_us(self->context)))
            wake_us = 0;
        if (link_wait(self->link, self->bell, wake_us))
            keeper_receiving(self->keeper);
        eventfd_read(self->bell, &rings);

        struct mail mail = mailbox_take(&self->requests, 0);
        struct keeper_request **requests = mail.items;
        for (size_t i = 0; i < mail.n; i++)
            if (requests[i])
                keeper_submit(self->keeper, requests[i]);
            else
                stopping = true;
    }
    keeper_say_goodbye(self->keeper);
    return NULL;
}

static uint64_t boot_id(void)
{
    sd_id128_t id;

    return sd_id128_get_boot(&id) == 0 ? id.qwords[0] ^ id.qwords[1] : 0;
}

int keeper_thread_start(const struct config *config, uint64_t port_guid, keeper_reporter *report,
                        keeper_owner_clock *owner_alive_us, void *context,
                        struct keeper_thread **out, char **error)
{
    struct keeper_thread *self = xcalloc(1, sizeof(*self));
    const struct link_handlers handlers = {self, clock_now_us, link_came_up, link_went_down,
                                           frame_arrived};
    const struct keeper_env env = {
        .context = self,
        .now_us = clock_now_us,
        .now_at_ms = clock_now_at_ms,
        .report = pass_event,
        .send_frame = send_frame,
        .close_link = close_link,
        .db_file = config->options.db_file,
        .port_guid = port_guid,
        .boot_id = boot_id(),
    };
    int rc;

    if ((rc = keeper_open(&env, config, &self->keeper, error)) != 0 ||
        (rc = link_open(&config->options, &handlers, &self->link, error)) != 0) {
        keeper_close(self->keeper);
        free(self);
        return rc;
    }
    self->report = report;
    self->owner_alive_us = owner_alive_us;
    self->context = context;
    self->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    mailbox_init(&self->requests, sizeof(struct keeper_request *));
    thread_start(&self->thread, "keeper", run, self);
    *out = self;
    return 0;
}

void keeper_thread_submit(struct keeper_thread *self, struct keeper_request *request)
{
    mailbox_add(&self->requests, &request, NO_LIMIT);
    eventfd_write(self->bell, 1);
}

void keeper_thread_stop(struct keeper_thread *self)
{
    if (!self)
        return;
    keeper_thread_submit(self, NULL);
    pthread_join(self->thread, NULL);
    link_close(self->link);
    keeper_close(self->keeper);
    mailbox_destroy(&self->requests);
    close(self->bell);
    free(self);
}
