#!/usr/bin/env bash
# shellcheck disable=SC2034
# What the scripts that make packages share. They source it from the top of the project.

# That of Enterprise Linux 8.
OLDEST_GLIBC=2.28
# Where the RPM puts the tarball's tree.
PACKAGE_PREFIX=/opt/rackdyno
VERSION=$(sed -n 's/^project(rackdyno VERSION \([0-9.]*\) .*/\1/p' CMakeLists.txt)
TARBALL_NAME=rackdyno-$VERSION-linux-$(uname -m)
BUNDLE_NAME=rackdyno-deps-linux-$(uname -m).tar.gz
PACKAGES=$PWD/build/packages

# fail CAUSE REMEDY
fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

# need PROGRAM [PACKAGE]
need() {
    command -v "$1" >/dev/null || fail "there is no $1" "install ${2:-it}"
}

# Sets $scratch to a folder that goes when the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

# Changes whenever the source asks for other dependencies.
dependencies_digest() {
    cat scripts/fetch-{duckdb,echarts,toolchain} | sha256sum | cut -c 1-16
}

# pack FILE TAR_ARGUMENT...    leaves a whole file or none
pack() {
    local file=$1
    shift
    mkdir -p "$(dirname "$file")"
    tar --create --sort=name --owner=0 --group=0 --numeric-owner "$@" | gzip -3 --no-name >"$file.part"
    mv "$file.part" "$file"
    echo "$file"
}
