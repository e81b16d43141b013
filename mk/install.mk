# make install, make uninstall   honour PREFIX and DESTDIR
# make test-install              checks them, and what they install

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
DOCDIR = $(PREFIX)/share/doc/sqlsm

# A page in man/ says that there is a program: NAME.1 goes in bin, and NAME.8 in sbin.
programs_in_section = $(basename $(notdir $(wildcard man/*.$(1))))
PROGRAMS = $(call programs_in_section,1) $(call programs_in_section,8)

# Each is SOURCE:DESTINATION. Both packages hold what these lists name.
INSTALLED_PROGRAMS = \
	$(foreach name,$(call programs_in_section,1),$(BUILD)/$(name):$(PREFIX)/bin/$(name)) \
	$(foreach name,$(call programs_in_section,8),$(BUILD)/$(name):$(PREFIX)/sbin/$(name))
INSTALLED_DATA = \
	$(foreach page,$(notdir $(wildcard man/*)),\
		$(BUILD)/man/$(page):$(PREFIX)/share/man/man$(subst .,,$(suffix $(page)))/$(page)) \
	$(foreach unit,$(notdir $(wildcard etc/systemd/*.service)),\
		$(BUILD)/systemd/$(unit):$(UNITDIR)/$(unit)) \
	$(foreach name,$(PROGRAMS),\
		etc/completion.bash:$(PREFIX)/share/bash-completion/completions/$(name)) \
	$(foreach file,$(wildcard README.md CHANGELOG.md docs/*.md),\
		$(BUILD)/doc/$(file):$(DOCDIR)/$(notdir $(file))) \
	$(BUILD)/doc/migrations/README.md:$(DOCDIR)/migrations.md \
	$(foreach file,$(wildcard LICENSE docs/*.png),$(file):$(DOCDIR)/$(notdir $(file))) \
	$(foreach file,$(wildcard etc/*.conf),$(file):$(DOCDIR)/examples/$(notdir $(file))) \
	$(foreach file,$(wildcard etc/*/*.yml etc/*/*.json),$(file):$(PREFIX)/share/sqlsm/$(file:etc/%=%)) \
	etc/sqlsm.logrotate:$(SYSCONFDIR)/logrotate.d/sqlsm \
	etc/sqlsm.sysusers:$(PREFIX)/lib/sysusers.d/sqlsm.conf \
	etc/sqlsm.tmpfiles:$(PREFIX)/lib/tmpfiles.d/sqlsm.conf \
	etc/sqlsm.udev:$(UDEVDIR)/91-sqlsm.rules

source_of = $(firstword $(subst :, ,$(1)))
destination_of = '$(DESTDIR)$(lastword $(subst :, ,$(1)))'
define install_one
install -D -m $(1) $(call source_of,$(2)) $(call destination_of,$(2))

endef

.PHONY: install uninstall test-install FORCE
install: $(foreach pair,$(INSTALLED_PROGRAMS) $(INSTALLED_DATA),$(call source_of,$(pair)))
	$(foreach pair,$(INSTALLED_PROGRAMS),$(call install_one,755,$(pair)))
	$(foreach pair,$(INSTALLED_DATA),$(call install_one,644,$(pair)))

uninstall:
	rm -f $(foreach pair,$(INSTALLED_PROGRAMS) $(INSTALLED_DATA),$(call destination_of,$(pair)))
	-rmdir '$(DESTDIR)$(DOCDIR)/examples' '$(DESTDIR)$(DOCDIR)'

$(BUILD)/man/%: man/% scripts/man-page.sh scripts/option-list.sh etc/sqlsm.conf \
		$(addprefix $(BUILD)/,$(PROGRAMS))
	@mkdir -p $(@D)
	scripts/man-page.sh $(BUILD) $(VERSION) <$< >$@

# The pages are installed side by side, so their links have to follow.
$(BUILD)/doc/%.md: %.md mk/install.mk
	@mkdir -p $(@D)
	@sed -e 's|](\.\./|](|g' -e 's|](docs/|](|g' -e 's|](etc/|](examples/|g' \
		-e 's|](migrations/README\.md|](migrations.md|g' $< >$@

# Made afresh each time, as PREFIX may have changed.
$(BUILD)/systemd/%: etc/systemd/% FORCE
	@mkdir -p $(@D)
	@rm -f $@
	sed -e 's|@SBINDIR@|$(PREFIX)/sbin|' -e 's|@BINDIR@|$(PREFIX)/bin|' $< etc/systemd/sandbox.conf \
		$(if $(filter sqlsm-web%,$*),etc/systemd/web.conf) \
		$(if $(filter sqlsmd% sqlsm-observe%,$*),etc/systemd/common.conf) \
		$(if $(filter sqlsm-perfd%,$*),etc/systemd/perfd.conf) >$@

test-install: all
	MAKE='$(MAKE)' tests/package/install_test.sh $(VERSION)
