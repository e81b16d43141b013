#include "db_writer_thread.h"

#include "clock.h"
#include "mailbox.h"
#include "sqlsm/ha/connection.h"
#include "sqlsm/ha/db_writer.h"

#include <sys/eventfd.h>
#include <systemd/sd-id128.h>
#include <unistd.h>

struct db_writer_thread {
    struct db_writer *db_writer;
    struct connection *connection;
    db_writer_reporter *report;
    db_writer_owner_clock *owner_alive_us;
    void *context;
    struct mailbox requests; /* A NULL one ends the thread. */
    int bell;
    pthread_t thread;
};

static void pass_event(void *context, const struct db_writer_event *event)
{
    struct db_writer_thread *self = context;

    self->report(self->context, event);
}

static void send_frame(void *context, const void *frame, size_t size)
{
    connection_send(((struct db_writer_thread *)context)->connection, frame, size);
}

static void close_connection(void *context)
{
    connection_hang_up(((struct db_writer_thread *)context)->connection);
}

static void connection_came_up(void *context)
{
    db_writer_connected(((struct db_writer_thread *)context)->db_writer);
}

static void connection_went_down(void *context)
{
    db_writer_disconnected(((struct db_writer_thread *)context)->db_writer);
}

static void frame_arrived(void *context, const void *frame, size_t size)
{
    db_writer_receive(((struct db_writer_thread *)context)->db_writer, frame, size);
}

static void *run(void *argument)
{
    struct db_writer_thread *self = argument;
    int64_t wake_us = 0;

    for (bool stopping = false; !stopping; wake_us = db_writer_step(self->db_writer)) {
        eventfd_t rings;

        if (db_writer_keep_up(self->db_writer, self->owner_alive_us(self->context)))
            wake_us = 0;
        if (connection_wait(self->connection, self->bell, wake_us))
            db_writer_receiving(self->db_writer);
        eventfd_read(self->bell, &rings);

        struct mail mail = mailbox_take(&self->requests, 0);
        struct db_writer_request **requests = mail.items;
        for (size_t i = 0; i < mail.n; i++)
            if (requests[i])
                db_writer_submit(self->db_writer, requests[i]);
            else
                stopping = true;
    }
    db_writer_say_goodbye(self->db_writer);
    return NULL;
}

static uint64_t boot_id(void)
{
    sd_id128_t id;

    return sd_id128_get_boot(&id) == 0 ? id.qwords[0] ^ id.qwords[1] : 0;
}

int db_writer_thread_start(const struct config *config, uint64_t port_guid,
                           db_writer_reporter *report, db_writer_owner_clock *owner_alive_us,
                           void *context, struct db_writer_thread **out, char **error)
{
    struct db_writer_thread *self = xcalloc(1, sizeof(*self));
    const struct connection_handlers handlers = {self, clock_now_us, connection_came_up,
                                                 connection_went_down, frame_arrived};
    const struct db_writer_env env = {
        .context = self,
        .now_us = clock_now_us,
        .now_at_ms = clock_now_at_ms,
        .report = pass_event,
        .send_frame = send_frame,
        .close_connection = close_connection,
        .db_file = config->options.db_file,
        .port_guid = port_guid,
        .boot_id = boot_id(),
    };
    int rc;

    if ((rc = db_writer_open(&env, config, &self->db_writer, error)) != 0 ||
        (rc = connection_open(&config->options, &handlers, &self->connection, error)) != 0) {
        db_writer_close(self->db_writer);
        free(self);
        return rc;
    }
    self->report = report;
    self->owner_alive_us = owner_alive_us;
    self->context = context;
    self->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    mailbox_init(&self->requests, sizeof(struct db_writer_request *));
    thread_start(&self->thread, "db-writer", run, self);
    *out = self;
    return 0;
}

void db_writer_thread_submit(struct db_writer_thread *self, struct db_writer_request *request)
{
    mailbox_add(&self->requests, &request, NO_LIMIT);
    eventfd_write(self->bell, 1);
}

void db_writer_thread_stop(struct db_writer_thread *self)
{
    if (!self)
        return;
    db_writer_thread_submit(self, NULL);
    pthread_join(self->thread, NULL);
    connection_close(self->connection);
    db_writer_close(self->db_writer);
    mailbox_destroy(&self->requests);
    close(self->bell);
    free(self);
}
