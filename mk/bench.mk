# make bench           installs what is missing, then runs all of these; RADIX=36 sizes the fat tree
# make bench-ibsim     sqlsmd and OpenSM on ibsim, then sqlsm-perfd; MANAGERS=sqlsmd leaves OpenSM out
# make bench-takeover  the master of a pair killed, and stopped: sqlsmd and OpenSM; it has MANAGERS too
# make bench-observe   sqlsmd --observe against ibnetdiscover and dump_fts, on ibsim
# make bench-tenants   smctl makes 1,000 tenants on ibsim, and then times some more
# make bench-parts     the router, the SA, the store, smq, counters and the scheduler, each in process

RADIX ?= 36
MANAGERS ?= sqlsmd opensm
BENCH := $(BUILD)/tests/bench
BENCH_TOOLS := all $(addprefix $(BENCH)/,meter.so replay ask_paths)
BENCH_PARTS := $(patsubst %,$(BENCH)/%_bench,route quality balance sa store smq counters wire)

.PHONY: bench bench-tenants bench-ibsim bench-takeover bench-observe bench-parts
bench:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES) libcmocka-dev opensm curl \
		$(PAGE_PACKAGES)
	@$(MAKE) -s -j$(JOBS) $(BENCH_TOOLS) $(BENCH_PARTS)
	@$(MAKE) -s bench-ibsim
	@$(MAKE) -s bench-takeover
	@$(MAKE) -s bench-observe
	@$(MAKE) -s bench-scrape
	@$(MAKE) -s bench-pages
	@$(MAKE) -s bench-tenants
	@$(MAKE) -s bench-parts

bench-ibsim: $(BENCH_TOOLS)
	SQLSM_BUILD=$(BUILD) tests/bench/compare.sh '$(RADIX)' $(MANAGERS)
	printf '\nCounters\n' && SQLSM_BUILD=$(BUILD) tests/bench/sweep.sh '$(RADIX)'

bench-takeover: $(BENCH_TOOLS) $(BUILD)/tests/ibsim/member
	SQLSM_BUILD=$(BUILD) tests/bench/takeover.sh '$(RADIX)' $(MANAGERS)

bench-observe: all $(BENCH)/meter.so
	SQLSM_BUILD=$(BUILD) tests/bench/observe.sh '$(RADIX)'

bench-tenants: all $(BENCH)/meter.so
	printf '\nTenants\n' && SQLSM_BUILD=$(BUILD) tests/bench/tenants.sh '$(RADIX)'

bench-parts: $(BENCH_PARTS)
	printf '\nRouter\n' && $(BENCH)/route_bench $(RADIX)
	printf '\nRoutes\n' && $(BENCH)/quality_bench
	printf '\nRoutes on uneven fabrics\n' && $(BENCH)/balance_bench
	printf '\nSA\n' && $(BENCH)/sa_bench $(RADIX)
	printf '\nStore\n' && $(BENCH)/store_bench $(RADIX)
	rm -f $(BENCH)/smq.db*
	printf '\nsmq\n' && $(BENCH)/smq_bench $(BUILD)/smq $(BENCH)/smq.db $(RADIX)
	rm -f $(BENCH)/smq.db*
	rm -f $(BENCH)/month.db*
	printf '\nA month of counters\n' && $(BENCH)/counters_bench $(BUILD)/smq $(BENCH)/month.db
	rm -f $(BENCH)/month.db*
	printf '\nScheduler\n' && $(BENCH)/wire_bench

$(BENCH)/meter.so: tests/bench/meter.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -shared -fPIC -o $@ $< -libumad

$(BENCH)/replay $(BENCH)/ask_paths: $(BENCH)/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/libsqlsm.a
	@mkdir -p $(@D)
	$(LINK)
