# make soak              runs 20,000 storms; FIRST=n and SEEDS=n choose others
# make soak-floating     loses each SMP of a floating takeover in turn, and kills at each step
# make replay SEED=n     replays one under ASan, and prints its log
# make plants            plants bugs in a copy, which storms must catch; T=word chooses
# make traces TO=folder  writes the traces of 300 storms; FIRST=n and SEEDS=n choose others
# make compare-traces WITH=folder   writes them again, and compares; WORDS=1 compares the log too

FIRST ?= 1
SEEDS ?= 20000
SOAK := $(BUILD)/tests/soak/soak

.PHONY: soak soak-floating replay plants traces compare-traces
soak: $(SOAK)
	seq $(FIRST) $$(($(FIRST) + $(JOBS) - 1)) | \
		xargs -P$(JOBS) -I{} $(SOAK) {} $$((($(SEEDS) + $(JOBS) - 1) / $(JOBS))) $(JOBS)

soak-floating: $(BUILD)/tests/scenario/floating_loss_test
	$< all

replay:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' $(BUILD)/asan/tests/soak/soak
	$(BUILD)/asan/tests/soak/soak $(SEED)

TO ?= $(BUILD)/traces
traces compare-traces: SEEDS = 300
traces: $(SOAK)
	@scripts/traces.sh write $(SOAK) '$(TO)' $(FIRST) $(SEEDS)

# In a folder of its own, so that WITH may be where `make traces` writes by default.
compare-traces: $(SOAK)
	@test -d '$(WITH)' || { echo 'WITH must name a folder that make traces wrote' >&2; false; }
	@scripts/traces.sh write $(SOAK) $(BUILD)/new-traces $(FIRST) $(SEEDS)
	@scripts/traces.sh compare $(if $(WORDS),--words) '$(WITH)' $(BUILD)/new-traces

plants:
	+tests/soak/plant.sh $(BUILD)/plants '$(T)'
