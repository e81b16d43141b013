# make fuzz          runs each libFuzzer target under ASan; FUZZ_SECONDS each, T=word chooses
# make test-corpus   replays the committed corpus through each target, without libFuzzer

FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*$(T)*_fuzz.c))

.PHONY: fuzz run-fuzzers test-corpus replay-corpus
fuzz:
	scripts/install-packages.sh $(BUILD_PACKAGES) libcmocka-dev clang libclang-rt-dev
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link -w' run-fuzzers

test-corpus:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' replay-corpus

run-fuzzers: $(FUZZ_NAMES:%=$(BUILD)/fuzzers/%.run)
replay-corpus: $(FUZZ_NAMES:%=$(BUILD)/replayers/%.run)

FUZZ_PARTS = $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/libtests.a $(BUILD)/libsqlsm.a

$(BUILD)/fuzzers/%: $(FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK) -lcmocka -fsanitize=fuzzer

$(BUILD)/replayers/%: $(BUILD)/obj/tests/fuzz/replay.o $(FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK) -lcmocka

# This one keeps memory from one input to the next, so leaks are looked for only as it exits.
# Most of its time goes in SQLite's small allocations, which ASan is told to keep less about.
$(BUILD)/fuzzers/replication.run: FUZZ_FLAGS = -detect_leaks=0 -entropic_scale_per_exec_time=1
$(BUILD)/fuzzers/replication.run: export ASAN_OPTIONS = quarantine_size_mb=16:malloc_context_size=2

# What it finds goes in the first folder, so the committed corpus stays small.
$(BUILD)/fuzzers/%.run: $(BUILD)/fuzzers/%
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -artifact_prefix=$<. -verbosity=0 \
		-print_final_stats=1 $(FUZZ_FLAGS) $<.corpus tests/fuzz/corpus/$*

$(BUILD)/replayers/%.run: $(BUILD)/replayers/%
	$< tests/fuzz/corpus/$*/*
