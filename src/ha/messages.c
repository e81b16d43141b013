#include "sqlsm/ha/messages.h"

void db_writer_request_free(struct db_writer_request *request)
{
    if (!request)
        return;
    for_each_item (change, &request->changes) {
        cow_release(change->subnet);
        cow_release(change->author);
        free(change->cause);
    }
    array_free(&request->changes);
    cow_release(request->config);
    cow_release(request->withdrawals);
    cow_release(request->message);
    free(request);
}

void db_writer_event_drop(const struct db_writer_event *event)
{
    cow_release(event->subnet);
    cow_release(event->withdrawals);
    cow_release(event->message);
    cow_release(event->receipts);
    cow_release(event->recalled);
}
