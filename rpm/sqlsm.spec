# For RHEL 9 and 10 and their rebuilds: `make rpm SQLITE=FOLDER` gathers the sources and builds it.
# The system's SQLite will not do there, so an amalgamation is linked in.
%bcond_without bundled_sqlite

Name:           sqlsm
Version:        0.2.0
Release:        1%{?dist}
Summary:        InfiniBand subnet manager that keeps its state in SQLite
License:        MIT
Source0:        sqlsm-%{version}.tar.gz
%if %{with bundled_sqlite}
Source1:        sqlite3.c
Source2:        sqlite3.h
Provides:       bundled(sqlite)
%else
BuildRequires:  sqlite-devel >= 3.39
%endif

BuildRequires:  gcc make glibc-devel rdma-core-devel openssl-devel systemd-devel libarchive-devel
BuildRequires:  libevent-devel jansson-devel inih-devel
Requires:       acl
Requires(pre):  systemd
Requires(post): systemd
Requires(postun): acl findutils
Suggests:       infiniband-diags logrotate

%global choices PREFIX=%{_prefix} %{?with_bundled_sqlite:SQLITE=sqlite}

%description
sqlsmd is a Subnet Manager and Subnet Administrator that remembers the fabric,
so a restart or a failover sends only what has changed. It reads OpenSM's
configuration files as they are. smq queries the fabric as it is or as it was.
smctl changes it by command, sqlsm-perfd collects port counters to find bad
cables, and sqlsm-web serves pages, metrics and REST calls.

%prep
%setup -q
%if %{with bundled_sqlite}
install -D -p -m 644 -t sqlite %{SOURCE1} %{SOURCE2}
%endif

%build
%set_build_flags
%make_build %{choices}

%install
%make_install install-config %{choices}
install -d %{buildroot}%{_datadir}/sqlsm
sed -i 's|/etc/opensm/|/etc/rdma/|' %{buildroot}%{_sysconfdir}/default/sqlsm

# This user must be there before its file is.
%pre
echo 'u sqlsm - "InfiniBand subnet manager" /var/lib/sqlsm' |
    systemd-sysusers --replace=%{_prefix}/lib/sysusers.d/sqlsm.conf -

# No preset is applied: installing must not set a second manager loose on a running subnet.
%post
systemd-sysusers sqlsm.conf || :
systemd-tmpfiles --create sqlsm.conf || :
if [ -d /run/udev ]; then
    udevadm control --reload || :
    udevadm trigger --settle --subsystem-match=infiniband_mad || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart 'sqlsm*.service' || :
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop 'sqlsm*.service' || :
fi

# /var/lib/sqlsm stays: it holds the fabric's history, and M_Keys that ports may still demand.
%postun
if [ "$1" = 0 ]; then
    # Else a later installation would find its units enabled, and run an SM at the next boot.
    find %{_sysconfdir}/systemd/system/*.wants -type l -name 'sqlsm*.service' -delete || :
    [ ! -d /run/systemd/system ] || systemctl daemon-reload || :
    [ ! -d /dev/infiniband ] || find /dev/infiniband -user sqlsm -exec chown root {} + \
        -exec setfacl -x user:sqlsm-perfd {} + || :
fi

%files
%{_bindir}/*
%{_sbindir}/*
%{_prefix}/lib/systemd/system/*
%{_prefix}/lib/sysusers.d/*
%{_prefix}/lib/tmpfiles.d/*
%{_prefix}/lib/udev/rules.d/*
%{_datadir}/bash-completion/completions/*
%{_datadir}/sqlsm
%{_mandir}/man*/*
%{_docdir}/sqlsm
%dir %{_sysconfdir}/sqlsm
# The options may hold keys, which operators in the sqlsm group must not see.
%config(noreplace) %attr(0600, sqlsm, root) %{_sysconfdir}/sqlsm/sqlsm.conf
%config(noreplace) %{_sysconfdir}/sqlsm/drain.conf
%config(noreplace) %{_sysconfdir}/default/sqlsm
%config(noreplace) %{_sysconfdir}/logrotate.d/sqlsm

%changelog
* Wed Dec 30 2026 The sqlsm authors <maintainers@sqlsm.invalid> - 0.2.0-1
- CHANGELOG.md says what changes, and what to do when you upgrade.
