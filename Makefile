# `make` builds the programs and installs nothing. The other targets are in mk/.

VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
JOBS := $(shell nproc)
# A newer compiler's new warning must fail the tests, and not a user's build.
WERROR ?= $(if $(filter check% test% $(BUILD)/tests/%,$(MAKECMDGOALS)),-Werror)
export WERROR

ALL_CPPFLAGS = -Iinclude -D_GNU_SOURCE -DSQLSM_VERSION='"$(VERSION)"' $(SQLITE_CPPFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(findstring clang,$(CC)),,-Wno-format-truncation) $(WERROR) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard $(1))))

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/sqlsmd $(BUILD)/smq

include mk/dependencies.mk

# $(call embed,SYMBOL,FILES) says how to make $(BUILD)/gen/SYMBOL.o.
define embed
$(BUILD)/gen/$(1).c: scripts/embed.sh $(wildcard $(2) $(dir $(2)))
	@mkdir -p $$(@D)
	scripts/embed.sh $(1) $(sort $(wildcard $(2))) > $$@
endef
$(eval $(call embed,embedded_schema,schema/*.sql))
$(eval $(call embed,embedded_migrations,migrations/*.sql))
$(eval $(call embed,embedded_statements,src/store/*.sql))
$(eval $(call embed,embedded_reports,src/query/reports/*.sql))
$(eval $(call embed,embedded_queries,src/query/queries/*.sql))

$(BUILD)/libsqlsm.a: $(call objects,src/*/*.c src/*/*/*.c) \
		$(patsubst %,$(BUILD)/gen/embedded_%.o,schema migrations statements reports queries) \
		$(SQLITE_OBJECT)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/sqlsmd: $(BUILD)/obj/src/main.o $(BUILD)/libsqlsm.a
	$(LINK)

$(BUILD)/smq: $(call objects,tools/smq/*.c) $(BUILD)/libsqlsm.a
	$(LINK)

$(BUILD)/obj/%.o: %.c $(CONFIGURED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c | $(CONFIGURED)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(filter-out mk/dependencies.mk,$(sort $(wildcard mk/*.mk)))
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
