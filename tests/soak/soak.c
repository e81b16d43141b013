/* soak FIRST [COUNT [STEP]] runs a storm for each of COUNT seeds, STEP apart, and prints those that
 * fail. Each has a process of its own, so a crash or a hang is one more failure. With FIRST alone,
 * it replays that seed and prints its log. */
#include "storm/storm.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CPU_LIMIT_S = 30 };

static void report(struct sim *sim, const char *fault)
{
    printf("seed %" PRIu64 ": %s\n", sim->seed, fault);
    fflush(stdout);
    sim_remove_directory(sim);
    _exit(1);
}

static void run_seed(uint64_t seed, bool show_log)
{
    struct sim *sim = sim_new(seed);

    sim->failed = report;
    sim->verbosity = MAX(sim->verbosity, show_log);
    storm_run(sim);
    sim_free(sim);
}

static bool passes(uint64_t seed)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_LIMIT_S, CPU_LIMIT_S});
        run_seed(seed, false);
        exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        perror("soak");
    else if (WIFSIGNALED(status))
        printf("seed %" PRIu64 ": %s\n", seed, strsignal(WTERMSIG(status)));
    else if (status != 0)
        fprintf(stderr, "replay it with: make replay SEED=%" PRIu64 "\n", seed);
    fflush(stdout);
    return status == 0;
}

int main(int argc, char **argv)
{
    uint64_t numbers[] = {0, 0, 1}, failures = 0;
    char *end = "";

    for (int i = 1; i < argc && i <= 3 && !*end; i++)
        numbers[i - 1] = strtoull(argv[i], &end, 10);
    if (argc < 2 || argc > 4 || *end) {
        fputs("usage: soak FIRST [COUNT [STEP]]\n", stderr);
        return 2;
    }
    storm_prepare();
    if (argc == 2) {
        run_seed(numbers[0], true);
        return 0;
    }
    for (uint64_t i = 0; i < numbers[1]; i++)
        failures += !passes(numbers[0] + i * numbers[2]);
    printf("%" PRIu64 " of %" PRIu64 " storms failed\n", failures, numbers[1]);
    return failures != 0;
}
