# make soak              runs 20,000 storms; FIRST=n and SEEDS=n choose others
# make replay SEED=n     replays one under ASan, and prints its log
# make plants            plants bugs in a copy, which storms must catch; T=word chooses

FIRST ?= 1
SEEDS ?= 20000
SOAK := $(BUILD)/tests/soak/soak

.PHONY: soak replay plants
soak: $(SOAK)
	seq $(FIRST) $$(($(FIRST) + $(JOBS) - 1)) | \
		xargs -P$(JOBS) -I{} $(SOAK) {} $$((($(SEEDS) + $(JOBS) - 1) / $(JOBS))) $(JOBS)

replay:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' $(BUILD)/asan/tests/soak/soak
	$(BUILD)/asan/tests/soak/soak $(SEED)

plants:
	+tests/soak/plant.sh $(BUILD)/plants '$(T)'
