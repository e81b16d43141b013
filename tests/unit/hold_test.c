/* The default options file, which alone may be missing without an error from its reader. */
#include "sqlsm/mgr/hold.h"
#include "support/test.h"

#include <string.h>

static struct document *read_options(void *context, const char *path)
{
    struct document *document = document_new();

    if (context && strcmp(path, CONFIG_DEFAULT_FILE) == 0) {
        document->text = blob_new(context, strlen(context));
        document->owner_uid = 0;
    }
    return document;
}

static const struct config *config_of(const char *options)
{
    struct config_source source = {
        .file = CONFIG_DEFAULT_FILE, .read = read_options, .read_context = (void *)options};
    char *error = NULL;
    const struct config *config = config_load(&source, &error);

    assert_non_null(config);
    return config;
}

/* A restart. Each text is that of the options file, or NULL for none; so is a NULL `refusal`. */
static void assert_restart(const char *before, const char *now, bool drops_m_key,
                           const char *refusal)
{
    const struct config *old = config_of(before), *own = config_of(now);
    struct subnet *subnet = subnet_new();
    char *error = NULL;

    subnet->policy[DOCUMENT_OPTIONS] = cow_retain(old->documents[DOCUMENT_OPTIONS]);
    subnet->last_load[DOCUMENT_OPTIONS] = cow_retain(old->documents[DOCUMENT_OPTIONS]);
    struct hold_case what = {.occasion = HOLD_START,
                             .own = own,
                             .in_force = config_with_policy(own, subnet->policy, &error),
                             .drops_m_key = drops_m_key};
    struct hold_verdict verdict = hold_judge_files(subnet, &what);

    assert_int_equal(hold_refuses(&verdict), refusal != NULL);
    if (refusal)
        assert_non_null(strstr(verdict.findings.items[0].text, refusal));
    hold_verdict_free(&verdict);
    cow_release(what.in_force);
    cow_release(subnet);
    cow_release(own);
    cow_release(old);
}

static void a_lost_options_file_stops_a_restart_that_would_change_the_subnet(void **state)
{
    (void)state;
    assert_restart("qos TRUE", NULL, false, "`qos TRUE`, and " CONFIG_DEFAULT_FILE " is missing");
    assert_restart("m_key 5", NULL, true, "an `m_key`");
}

static void a_deleted_line_or_a_file_that_did_not_matter_does_not(void **state)
{
    (void)state;
    assert_restart("qos TRUE", "", false, NULL);
    assert_restart("sweep_interval 5", NULL, false, NULL);
    assert_restart(NULL, NULL, false, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lost_options_file_stops_a_restart_that_would_change_the_subnet),
        cmocka_unit_test(a_deleted_line_or_a_file_that_did_not_matter_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
