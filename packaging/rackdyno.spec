# Wraps the tarball, whose tree goes to /opt/rackdyno. scripts/package-rpm defines the macros.

# The files were stripped and checked as they are.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# What the rpm of Enterprise Linux 8 reads.
%global _binary_payload w3.gzdio

Name: rackdyno
Version: %{tree_version}
Release: 1
Summary: A dynamometer for compute clusters
License: MIT, and for the libraries see %{tree_prefix}/share/doc/rackdyno/licenses
# The carried libraries are for rackdyno alone.
AutoReqProv: no
Requires: glibc >= %{oldest_glibc}
Requires: bash

%description
Benchmarks every node, node pair and GPU of a cluster, names the parts that are
sick, and accounts and saves energy.

%install
tree=%{buildroot}%{tree_prefix}
mkdir -p "$tree"
tar xf "%{tarball}" -C "$tree" --strip-components=1
: >links
for file in $(cd "$tree" && echo bin/* share/man/man1/* share/bash-completion/completions/* \
    share/modulefiles/rackdyno/*); do
    mkdir -p "%{buildroot}/usr/$(dirname $file)"
    ln -sr "$tree/$file" "%{buildroot}/usr/$file"
    echo "/usr/$file" >>links
done
install -D -m 0644 -t %{buildroot}/usr/lib/systemd/system "$tree"/lib/systemd/system/*

%files -f links
%{tree_prefix}
/usr/lib/systemd/system/*
%dir /usr/share/modulefiles/rackdyno
