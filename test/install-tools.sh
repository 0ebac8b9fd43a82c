#!/bin/sh
# Installs the Debian packages that the interop tests need and this machine lacks.
# Each argument names one more, whose program has the same name.
# The tests themselves fetch their Python, npm and Maven libraries, into .cache.
set -eu

missing=""
need() {
	package=$1
	shift
	"$@" >/dev/null 2>&1 || missing="$missing $package"
}
need kcat command -v kcat
need sqlite3 command -v sqlite3
need python3-venv python3 -c 'import ensurepip, venv'
need nodejs command -v node
need npm command -v npm
need default-jdk-headless command -v javac
need maven command -v mvn
for program in "$@"; do need "$program" command -v "$program"; done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "The interop tests need these, by their Debian names:$missing. Install them with this system's package manager." >&2
	exit 1
fi
as_root=""
[ "$(id -u)" -eq 0 ] || as_root=sudo
echo "Installing$missing" >&2
$as_root apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
