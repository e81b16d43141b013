#include "../../src/route/engine.h"
#include "sqlsm/config/written.h"
#include "support/config_test.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECRET "0x5ec2e7"

static const struct config *load(const char *text)
{
    return load_with_file(text, "");
}

static const char *policy_text(const struct config *config)
{
    return (const char *)config->documents[DOCUMENT_OPTIONS]->text->bytes;
}

static const struct config *with_policy_text(const struct config *own, enum document_kind kind,
                                             const char *text, char **error)
{
    const struct document *policy[DOCUMENT_KINDS] = {0};
    struct document *document = document_new();

    document->path = blob_new("stored", 6);
    document->text = blob_new(text, strlen(text));
    policy[kind] = document;
    const struct config *config = config_with_policy(own, policy, error);

    cow_release(document);
    return config;
}

static char *read_stream(FILE *stream)
{
    char *text = NULL;

    assert_non_null(stream);
    assert_true(getdelim(&text, &(size_t){0}, '\0', stream) > 0);
    return text;
}

static char *read_file(const char *path)
{
    FILE *file = fopen(path, "r");
    char *text = read_stream(file);

    fclose(file);
    return text;
}

static char *written(const struct config *config, mode_t *mode)
{
    char path[] = "/tmp/sqlsm-options-XXXXXX";
    int fd = mkstemp(path);
    struct stat status;

    assert_int_equal(fchmod(fd, 0644), 0);
    assert_int_equal(config_write(config, path), 0);
    assert_int_equal(fstat(fd, &status), 0);
    *mode = status.st_mode & 0777;
    char *text = read_file(path);

    close(fd);
    unlink(path);
    return text;
}

static void defaults_need_no_file_and_are_quiet(void **state)
{
    const struct config *config = config_from_files((const char *[]){NULL}, &(char *){NULL});
    const struct options *options = &config->options;

    (void)state;
    assert_string_equal(config_files_log(), "");
    assert_string_equal(options->routing_engine, "auto");
    assert_int_equal(options->subnet_prefix, 0xfe80000000000000);
    assert_int_equal(options->sm_key, 1);
    assert_int_equal(options->mlid_reserve, -1);
    assert_int_equal(options->part_enforce, ENFORCE_BOTH);
    assert_null(options->ha_listen);
    assert_int_equal(options->qos_for[QOS_CA].sl2vl[14], 14);
    assert_int_equal(options->qos_for[QOS_CA].sl2vl[15], 7);
    assert_int_equal(options->qos_for[QOS_CA].vlarb_high[0].weight, 4);
    assert_int_equal(options->qos_for[QOS_CA].vlarb_low[14].weight, 4);
    assert_int_equal(options->qos_for[QOS_CA].vlarb_low[15].weight, 0);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        assert_null(config->documents[kind]->error);
    cow_release(config);
}

static void every_way_of_typing_reads_the_same(void **state)
{
    static const char *const texts[] = {
        "lmc = 2\nqos=true\nqos_vlarb_low = 1:8, 2:4,\nrouting_engine = FTree, updn",
        "\xef\xbb\xbfLMC\t0x2\r\n  qos TRUE # on\r\nqos_vlarb_low \"1:8,2:4\"\r\n"
        "routing_engine ftree updn\r\n",
        "[sm]\r; note\rlmc: 2\rqos\xc2\xa0yes\r qos_vlarb_low 1 : 8,2:4 ; low\r"
        "routing_engine 'ftree,updn'",
    };
    const struct config *clean =
        load("lmc 2\nqos TRUE\nqos_vlarb_low 1:8,2:4\nrouting_engine ftree,updn\n");

    (void)state;
    assert_contains(policy_text(clean), "\nqos_vlarb_low 1:8,2:4\n");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const struct config *config = load(texts[i]);

        assert_string_equal(config_files_log(), "");
        assert_string_equal(policy_text(config), policy_text(clean));
        cow_release(config);
    }
    cow_release(clean);
}

static void timers_of_a_pair_that_do_not_fit_together_are_named(void **state)
{
    (void)state;
    cow_release(load_with_file("ha_peer b:1", ""));
    assert_string_equal(config_files_log(), "");
    cow_release(load_with_file("ha_peer b:1\nha_poll_interval_ms 1500", ""));
    assert_contains(config_files_log(), "read the whole subnet");
    cow_release(load_with_file("ha_peer b:1\nha_grace_ms 4000", ""));
    assert_contains(config_files_log(), "count as a failing disk");
}

static void a_bad_value_names_file_line_and_range(void **state)
{
    static const struct refusal refusals[] = {
        {"\n# c\nsm_priority 16", "conf:3: bad sm_priority '16'; valid values are 0 to 15"},
        {"lmc -1", "0 to 7"},
        {"lmc", "0 to 7"},
        {"sweep_interval 10s", "'10s'"},
        {"sweep_interval 4294967306", "0 to 2147483647"},
        {"subnet_prefix 0x1fe80000000000000", "16 hex digits"},
        {"qos maybe", "TRUE or FALSE"},
        {"part_enforce all", "both, in, out or off"},
        {"qos_sl2vl 0,1,16", "0 to 15"},
        {"qos_sl2vl 0,,1", "0 to 15"},
        {"qos_sl2vl 0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", "up to 16"},
        {"qos_ca_vlarb_low 15:4", "0 to 14"},
        {"qos_ca_vlarb_low 1", "VL:WEIGHT"},
        {"cc_cct 4:1", "0 to 3"},
        {"cc_ca_cong_setting_ccti_min 16 1", "SL VALUE"},
        {"ha_peer 127.0.0.1", "ADDRESS:PORT"},
        {"ha_peer 127.0.0.1:65536", "ADDRESS:PORT"},
        {"ha_takeover_ms 400", "500 to"},
        {"db_file (null)", "a path"},
        {"m_key " SECRET "g", "conf:1: bad m_key; valid"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        char *error;

        assert_null(config_from_files((const char *[]){"conf", refusals[i].text, NULL}, &error));
        assert_contains(error, refusals[i].error);
        free(error);
    }
}

static void a_number_that_opensm_takes_unchecked_is_a_warning(void **state)
{
    const struct config *config = load("sm_sl 16\nsubnet_timeout 32\nmax_op_vls 0\n"
                                       "transaction_timeout 0\nsminfo_polling_timeout 0\n"
                                       "vl_stall_count 3\nvl_stall_count 0xff");

    (void)state;
    assert_contains(config_files_log(),
                    "conf:1: sm_sl 16 is not from 0 to 15, so the line has no effect; sm_sl 0");
    assert_int_equal(config->options.subnet_timeout, 18);
    assert_int_equal(config->options.max_op_vls, 5);
    assert_int_equal(config->options.transaction_timeout, 200);
    assert_int_equal(config->options.sminfo_polling_timeout, 10000);
    assert_int_equal(config->options.vl_stall_count, 3);
    cow_release(config);
}

static void holding_one_option_leaves_the_others_as_written(void **state)
{
    const struct config *config = load("max_rate_enum 18");
    const struct document *held = config_options_with(config, "lmc 2\n");

    (void)state;
    assert_contains((const char *)held->text->bytes, "\nlmc 2\n");
    assert_contains((const char *)held->text->bytes, "\nmax_rate_enum 18\n");
    cow_release(held);
    cow_release(config);
}

static void a_key_joined_to_another_line_is_refused_and_not_shown(void **state)
{
    static const char *const lines[] = {
        "lmc 0 m_key " SECRET,
        "root_guid_file /x m_key " SECRET,
        "root_guid_file /x\tSM_KEY=" SECRET,
        "root_guid_file /xsa_key " SECRET,
        "root_guid_file cc_key: " SECRET,
        "routing_engine updn m_key " SECRET,
        "ha_peer b m_key " SECRET ":1",
        "console off m_key " SECRET,
        "shield_mode 3 m_key " SECRET,
    };
    char *error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_null(config_from_files((const char *[]){"conf", lines[i], NULL}, &error));
        assert_contains(error, "conf:1: the value holds the name");
        assert_null(strstr(error, SECRET + 2));
        assert_null(strstr(config_files_log(), SECRET + 2));
        free(error);
    }
    cow_release(load("log_file /m_key/my sm_keys/m_key1\nlmc 1 # m_key 2"));
}

static void a_long_line_is_refused_rather_than_cut(void **state)
{
    char *text = xasprintf("lmc 1\ndb_file /%09000d\n", 0), *error;

    (void)state;
    assert_null(config_from_files((const char *[]){"conf", text, NULL}, &error));
    assert_contains(error, "conf:2: the line is longer");
    free(error);
    free(text);
}

static void what_has_no_effect_is_said_once(void **state)
{
    (void)state;
    cow_release(load("console off\nperfmgr_sweep_time_s 0xb4\n"
                     "torus_config /etc/rdma/torus-2QoS.conf\n"
                     "perfmgr_redir FALSE\nsm_priorty 3\nshield_mode 3\nkey_mgr_seed " SECRET
                     "\n" SECRET "\nlmc 1\nlmc 2\n"));
    assert_string_equal(
        config_files_log(),
        "conf:4: perfmgr_redir has no effect: counters are read by sqlsm-perfd, which has its own "
        "flags\n"
        "conf:5: unknown option 'sm_priorty' has no effect; did you mean 'sm_priority'?\n"
        "conf:8: the line is not NAME VALUE, and has no effect\n"
        "conf:10: lmc is set again, so line 9 has no effect\n"
        "conf: 2 unknown options have no effect: shield_mode, key_mgr_seed\n");
}

static void a_kind_of_port_falls_back_on_the_general_qos_options(void **state)
{
    const struct config *config =
        load("qos_max_vls 4\nqos_high_limit 9\nqos_sl2vl 1,2\nqos_ca_max_vls 2\n"
             "qos_ca_high_limit 0\nqos_swe_sl2vl 3\nqos_rtr_high_limit -1\nqos_rtr_sl2vl (null)");
    const struct qos_options *qos = config->options.qos_for;

    (void)state;
    assert_int_equal(qos[QOS_CA].max_vls, 2);
    assert_int_equal(qos[QOS_CA].high_limit, 0);
    assert_memory_equal(qos[QOS_CA].sl2vl, ((uint8_t[16]){1, 2}), 16);
    assert_memory_equal(qos[QOS_SWITCH_EXTERNAL].sl2vl, ((uint8_t[16]){3}), 16);
    assert_int_equal(qos[QOS_ROUTER].max_vls, 4);
    assert_int_equal(qos[QOS_ROUTER].high_limit, 9);
    cow_release(config);
}

#define CONGESTION                                                                                 \
    "cc_sw_cong_setting_victim_mask 0x1fe\ncc_sw_cong_setting_credit_starvation_return_delay "     \
    "2:5\ncc_ca_cong_setting_ccti_timer 0 150\ncc_ca_cong_setting_ccti_timer 15 65535\n"           \
    "cc_cct 0:0,3:16383\n"

static void congestion_options_take_their_wire_form(void **state)
{
    const struct config *config = load(CONGESTION);
    const struct cc_options *cc = &config->options.cc;

    (void)state;
    assert_memory_equal(cc->sw_victim_mask, ((uint8_t[32]){[30] = 0x01, 0xfe}), 32);
    assert_int_equal(cc->sw_starvation_return_delay, 0x8005);
    assert_int_equal(cc->ca_sl[0].ccti_timer, 150);
    assert_int_equal(cc->ca_sl[15].ccti_timer, 65535);
    assert_int_equal(cc->cct_length, 2);
    assert_int_equal(cc->cct[1], 0xffff);
    cow_release(config);
}

static void flags_win_over_the_file_and_are_named_in_errors(void **state)
{
    struct config_override flags[] = {{"lmc", "3", "-l"}, {"sm_priority", "99", "-p"}};
    struct config_source source = {.file = "etc/sqlsm.conf", .overrides = flags, .n_overrides = 1};
    char *error;
    const struct config *config = config_load(&source, &error);

    (void)state;
    assert_int_equal(config->options.lmc, 3);
    assert_true(config->documents[DOCUMENT_OPTIONS]->modified_at_ms > 0);
    cow_release(config);
    source.n_overrides = 2;
    assert_null(config_load(&source, &error));
    assert_string_equal(error, "-p: bad sm_priority '99'; valid values are 0 to 15");
    free(error);
}

static void an_options_file_that_cannot_be_read_is_an_error(void **state)
{
    static const struct refusal refusals[] = {
        {"etc/absent.conf", "etc/absent.conf: no such file"},
        {"etc", "etc: cannot read it: Is a directory"},
        {"/proc/self/cmdline", "holds a NUL byte"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        char *error;

        assert_null(config_load(&(struct config_source){.file = refusals[i].text}, &error));
        assert_contains(error, refusals[i].error);
        free(error);
    }
}

static void policy_travels_and_keys_do_not(void **state)
{
    const struct config *master = load("lmc 2\nsm_priority 9\nm_key " SECRET "\nsa_key " SECRET
                                       "\ncc_key " SECRET "\nsm_key " SECRET "\n" CONGESTION);
    const struct config *own = load("sm_priority 1\nm_key 7\nqos TRUE\ndb_file \"my #1.db\"\n"
                                    "cc_ca_cong_setting_ccti_timer 3 1");
    const struct config *merged = config_with_policy(own, master->documents, &(char *){NULL});

    (void)state;
    cow_release(own);
    assert_null(strstr(policy_text(master), SECRET + 2));
    assert_int_equal(merged->options.lmc, 2);
    assert_false(merged->options.qos);
    assert_memory_equal(&merged->options.cc, &master->options.cc, sizeof(struct cc_options));
    assert_int_equal(merged->options.sm_priority, 1);
    assert_int_equal(merged->options.m_key, 7);
    assert_string_equal(merged->options.db_file, "my #1.db");
    cow_release(master);
    cow_release(merged);
}

static void policy_from_another_release_is_read_as_far_as_it_can_be(void **state)
{
    const struct config *own = load("sm_sl 3\nlmc 1");
    const struct config *merged = with_policy_text(
        own, DOCUMENT_OPTIONS, "warp_drive 9\nlmc 12\nm_key 5\nqos TRUE\n", &(char *){NULL});

    (void)state;
    assert_true(merged->options.qos);
    assert_int_equal(merged->options.sm_sl, 3);
    assert_int_equal(merged->options.lmc, 1);
    assert_int_equal(merged->options.m_key, 0);
    assert_contains(config_files_log(), "cannot use lmc 12");
    assert_contains(config_files_log(), "warp_drive");
    cow_release(merged);
    cow_release(own);
}

static void stored_partitions_replace_refused_ones_or_fail_the_merge(void **state)
{
    const struct config *own = load_with_file("partition_config_file f", "slip");
    char *error;
    const struct config *merged = with_policy_text(own, DOCUMENT_PARTITIONS, "a=1:;", &error);

    (void)state;
    assert_false(config_check(own));
    assert_true(config_check(merged));
    assert_int_equal(merged->partitions->n, 2);
    assert_null(with_policy_text(own, DOCUMENT_PARTITIONS, "a=1,future:;", &error));
    assert_contains(error, "stored:1: bad flag 'future'");
    free(error);
    cow_release(merged);
    cow_release(own);
}

static void only_a_file_that_was_named_is_missed(void **state)
{
    const struct config *config = load("root_guid_file r\ndrain_file d\npartition_config_file p\n"
                                       "qos TRUE\nqos_policy_file /etc/opensm/qos-policy.conf");

    (void)state;
    assert_string_equal(document_error(config, DOCUMENT_ROOT_GUIDS), "r: no such file");
    assert_string_equal(document_error(config, DOCUMENT_DRAIN), "d: no such file");
    assert_null(config->documents[DOCUMENT_QOS_POLICY]->error);
    assert_null(config->documents[DOCUMENT_PARTITIONS]->error);
    assert_true(config_check(config));
    assert_contains(config_files_log(), "root_guid_file has no effect");
    cow_release(config);
}

static bool passes_check_with(const char *engine_names)
{
    char *text = xasprintf("routing_engine %s", engine_names);
    const struct config *config = load(text);
    bool good = config_check(config);

    cow_release(config);
    free(text);
    return good;
}

static void the_check_names_engines_that_would_be_skipped(void **state)
{
    (void)state;
    for (unsigned id = 0; id < ENGINES; id++) {
        assert_true(passes_check_with(engines[id].name));
        assert_null(strstr(config_files_log(), "the engines here"));
    }
    assert_true(passes_check_with("ar_updn"));
    assert_contains(config_files_log(), "routing_engine ar_updn has no effect");
    assert_true(passes_check_with("dor,auto,no_fallback"));
    assert_false(passes_check_with("dor,file,no_fallback"));
    assert_contains(config_files_log(), "no lfts_file was read");
}

static void a_written_file_reads_back_the_same_and_hides_its_keys(void **state)
{
    const struct config *first =
        load("m_key " SECRET "\nlog_file \"a b#c\"\nha_peer [::1]:7\n" CONGESTION);
    mode_t mode;
    char *text = written(first, &mode);
    const struct config *second = load(text);
    char *again = written(second, &mode);

    (void)state;
    assert_string_equal(config_files_log(), "");
    assert_string_equal(second->options.log_file, "a b#c");
    assert_int_equal(second->options.m_key, 0x5ec2e7);
    assert_string_equal(again, text);
    assert_int_equal(mode, 0600);
    assert_int_equal(config_write(first, "/dev/full"), -ENOSPC);
    free(text);
    free(again);
    cow_release(first);
    cow_release(second);
}

static void the_sample_and_the_manual_follow_the_option_table(void **state)
{
    const struct config *config = load("");
    FILE *script = popen("scripts/option-list.sh markdown <etc/sqlsm.conf", "r");
    char *texts[] = {written(config, &(mode_t){0}), read_file("etc/sqlsm.conf"),
                     read_stream(script), read_file("docs/configuration.md")};

    (void)state;
    assert_int_equal(pclose(script), 0);
    assert_contains(texts[2], "| `lmc` | `0` | Each adapter port");
    if (strcmp(texts[0], texts[1]) != 0 || !strstr(texts[3], texts[2]))
        fail_msg("the option table has changed: run `make option-docs`");
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    cow_release(config);
}

static void the_sample_policy_files_load_without_a_word(void **state)
{
    struct config_override flags[] = {{"partition_config_file", "etc/partitions.conf", NULL},
                                      {"qos_policy_file", "etc/qos-policy.conf", NULL},
                                      {"drain_file", "etc/drain.conf", NULL},
                                      {"qos", "TRUE", NULL}};
    struct config_source source = {.overrides = flags, .n_overrides = COUNT_OF(flags)};

    (void)state;
    cow_release(load(""));
    const struct config *config = config_load(&source, &(char *){NULL});

    assert_true(config_check(config));
    assert_string_equal(config_files_log(), "");
    assert_non_null(config->qos_policy);
    cow_release(config);
}

static void what_the_site_would_lose_is_said_plainly(void **state)
{
    static const struct {
        const char *text, *lost, *warning;
    } cases[] = {
        {"routing_engine AR_updn,updn", "adaptive routing",
         "routing_engine ar_updn has no effect, and the site loses adaptive routing: every"},
        {"\nsharp_enabled 0x2\nvirt_enabled 2", "SHARP; virtual ports",
         "conf:2: sharp_enabled has no effect, and the site loses SHARP: "},
        {"routing_engine torus-2QoS", "routes that avoid credit loops by SL", "get longer"},
        {"m_key_per_port TRUE\nallowed_sm_guids 0",
         "an M_Key for each port; the list of allowed SMs", "cannot be managed"},
        {"hm_ca_noisy_action isolate\nhm_sw_noisy_action report",
         "isolation of listed or unhealthy hardware", "conf:1: hm_ca_noisy_action"},
        {"sharp_enabled 2\nsharp_enabled 1", "", ""},
        {"virt_enabled 0\nar_mode 3\nperfmgr FALSE\nrch_policy_file (null)\nrouting_engine dor", "",
         "routing_engine dor has no effect"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct config *config = load(cases[i].text);
        char *lost = config_lost_features(config);

        assert_contains(config_files_log(), cases[i].warning);
        assert_string_equal(lost ? lost : "", cases[i].lost);
        free(lost);
        cow_release(config);
    }
}

static void quotes_protect_what_would_start_a_comment(void **state)
{
    static const char *const cases[][2] = {
        {"log_file \"/a ;b #c\" ; why", "/a ;b #c"}, {"log_file = '/a ;b #c' # why", "/a ;b #c"},
        {"log_file “/a ;b #c”", "/a ;b #c"},         {"log_file ‘/Jo’s ;b’", "/Jo’s ;b"},
        {"log_file '/a \"b ;c'", "/a \"b ;c"},       {"log_file /a;b\t; why", "/a;b"},
        {"log_file /jo's # it's here", "/jo's"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct config *config = load(cases[i][0]);
        mode_t mode;
        char *text = written(config, &mode);
        const struct config *again = load(text);

        assert_string_equal(config->options.log_file, cases[i][1]);
        assert_string_equal(again->options.log_file, cases[i][1]);
        cow_release(again);
        cow_release(config);
        free(text);
    }
}

static void a_limit_above_the_highest_value_limits_nothing(void **state)
{
    const struct config *config = load("max_op_vls 16\nqos_max_vls 16\nqos_ca_max_vls 255\n"
                                       "packet_life_time 0xff\nhead_of_queue_lifetime 32");

    (void)state;
    assert_int_equal(config->options.packet_life_time, 31);
    assert_int_equal(config->options.head_of_queue_lifetime, 31);
    assert_int_equal(config->options.max_op_vls, 5);
    assert_int_equal(config->options.qos_for[QOS_CA].max_vls, 15);
    assert_int_equal(config->options.qos_for[QOS_ROUTER].max_vls, 15);
    cow_release(config);
}

static void a_capped_rate_is_an_older_code_and_no_faster(void **state)
{
    const struct config *config = load("use_original_extended_sa_rates_only TRUE");
    struct options options = config->options;

    (void)state;
    assert_int_equal(options_cap_rate(&options, 21), 18); /* 400 Gb/s becomes 300. */
    assert_int_equal(options_cap_rate(&options, 20), 7);  /* 50 becomes 40. */
    options.max_rate_enum = 16;
    assert_int_equal(options_cap_rate(&options, 17), 16); /* 200 becomes 100, not 168. */
    for (options.max_rate_enum = 2; options.max_rate_enum <= 63; options.max_rate_enum++) {
        for (unsigned rate = 2; ib_rate_mbps(rate); rate++) {
            unsigned capped = options_cap_rate(&options, rate);

            assert_in_range(capped, 2, options.max_rate_enum);
            assert_in_range(ib_rate_mbps(capped), 1, ib_rate_mbps(rate));
            assert_true(capped == rate || rate > options.max_rate_enum);
        }
    }
    cow_release(config);
}

/* Upstream's inih would cut the line at 200 bytes, or at the semicolon. */
static void a_long_value_is_read_whole(void **state)
{
    char *path = xasprintf("/var/%04000d ; x", 7),
         *text = xasprintf("log_file \"%s\" ; why\n", path);

    (void)state;
    const struct config *config = load(text);

    assert_string_equal(config->options.log_file, path);
    cow_release(config);
    free(text);
    free(path);
}

static void assert_partitions_come_from(const char *options, const char *other_file,
                                        const char *path)
{
    char *error;
    const struct config *config = config_from_files(
        (const char *[]){"conf", options, "/etc/rdma/partitions.conf", "red=0x11: ALL=full;",
                         other_file, "blue=0x12: ALL=full;", NULL},
        &error);

    assert_string_equal(config->documents[DOCUMENT_PARTITIONS]->path->bytes, path);
    cow_release(config);
}

static void partitions_are_found_where_rhel_keeps_them_unless_a_file_is_named(void **state)
{
    static const char usual[] = "/etc/opensm/partitions.conf";

    (void)state;
    assert_partitions_come_from("", "other", "/etc/rdma/partitions.conf");
    assert_partitions_come_from("", usual, usual);
    assert_partitions_come_from("partition_config_file /etc/opensm/partitions.conf", "other",
                                usual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(partitions_are_found_where_rhel_keeps_them_unless_a_file_is_named),
        cmocka_unit_test(a_long_value_is_read_whole),
        cmocka_unit_test(defaults_need_no_file_and_are_quiet),
        cmocka_unit_test(every_way_of_typing_reads_the_same),
        cmocka_unit_test(timers_of_a_pair_that_do_not_fit_together_are_named),
        cmocka_unit_test(a_bad_value_names_file_line_and_range),
        cmocka_unit_test(a_number_that_opensm_takes_unchecked_is_a_warning),
        cmocka_unit_test(holding_one_option_leaves_the_others_as_written),
        cmocka_unit_test(a_key_joined_to_another_line_is_refused_and_not_shown),
        cmocka_unit_test(a_long_line_is_refused_rather_than_cut),
        cmocka_unit_test(what_has_no_effect_is_said_once),
        cmocka_unit_test(a_kind_of_port_falls_back_on_the_general_qos_options),
        cmocka_unit_test(congestion_options_take_their_wire_form),
        cmocka_unit_test(flags_win_over_the_file_and_are_named_in_errors),
        cmocka_unit_test(an_options_file_that_cannot_be_read_is_an_error),
        cmocka_unit_test(policy_travels_and_keys_do_not),
        cmocka_unit_test(policy_from_another_release_is_read_as_far_as_it_can_be),
        cmocka_unit_test(stored_partitions_replace_refused_ones_or_fail_the_merge),
        cmocka_unit_test(only_a_file_that_was_named_is_missed),
        cmocka_unit_test(the_check_names_engines_that_would_be_skipped),
        cmocka_unit_test(a_written_file_reads_back_the_same_and_hides_its_keys),
        cmocka_unit_test(the_sample_and_the_manual_follow_the_option_table),
        cmocka_unit_test(the_sample_policy_files_load_without_a_word),
        cmocka_unit_test(what_the_site_would_lose_is_said_plainly),
        cmocka_unit_test(quotes_protect_what_would_start_a_comment),
        cmocka_unit_test(a_limit_above_the_highest_value_limits_nothing),
        cmocka_unit_test(a_capped_rate_is_an_older_code_and_no_faster),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
