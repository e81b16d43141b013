# make rpm SQLITE=FOLDER   builds the RPM and its source RPM, in $(BUILD)/rpm
# make install-config      the files that a package puts in /etc; it replaces any that are there
# make test-packages       compares the .deb and the RPM, and runs what they hold

CHECK_PACKAGES += debhelper fakeroot rpm cpio curl
RPM_FOLDER = $(abspath $(BUILD))/rpm

.PHONY: rpm install-config test-packages
rpm:
	@test -f '$(SQLITE_SOURCE)' || { echo 'An RPM needs SQLite'"'"'s amalgamation: unpack one from' \
		'https://sqlite.org/download.html, and run `make rpm SQLITE=path/to/its/folder`' >&2; false; }
	rm -rf $(RPM_FOLDER) && mkdir -p $(RPM_FOLDER)/SOURCES
	cp $(SQLITE_SOURCE) $(SQLITE_SOURCE:.c=.h) $(RPM_FOLDER)/SOURCES
	tar -czf $(RPM_FOLDER)/SOURCES/sqlsm-$(VERSION).tar.gz --transform 's|^|sqlsm-$(VERSION)/|S' \
		$(wildcard Makefile *.md LICENSE docs etc include man migrations mk rpm schema scripts src \
		tools)
	env -u MAKEFLAGS -u BUILD -u SQLITE rpmbuild -ba --define '_topdir $(RPM_FOLDER)' \
		$(RPMBUILD_FLAGS) rpm/sqlsm.spec

# Nobody has chosen the sample's values, so they must not replace those of a live subnet.
install-config:
	@test '$(DESTDIR)' || { echo 'install-config is for building a package: set DESTDIR' >&2; false; }
	install -D -m 644 -t '$(DESTDIR)/etc/sqlsm' etc/sqlsm.conf etc/drain.conf
	sed -i 's/^[a-z]/#&/' '$(DESTDIR)/etc/sqlsm/sqlsm.conf'
	install -D -m 644 etc/sqlsm.default '$(DESTDIR)/etc/default/sqlsm'

test-packages: all
	SQLSM_BUILD=$(BUILD) tests/package/packages_test.sh $(VERSION) $(LIBRARIES)
