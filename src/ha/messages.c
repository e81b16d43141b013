#include "sqlsm/ha/messages.h"

void db_writer_request_free(struct db_writer_request *request)
{
    if (!request)
        return;
    for_each_item (change, &request->changes) {
        cow_release(change->subnet);
        free(change->cause);
    }
    array_free(&request->changes);
    cow_release(request->config);
    cow_release(request->withdrawals);
    free(request);
}
