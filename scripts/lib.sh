# Shared by the scripts in this folder.
# shellcheck shell=bash

set -euo pipefail
umask 022

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scripts=$root/scripts
export PG_CONFIG=${PG_CONFIG:-pg_config}
[[ $PG_CONFIG != */* ]] || PG_CONFIG=$(realpath -ms "$PG_CONFIG")

# The builds started from here are not part of the make that started us.
unset MAKEFLAGS MAKELEVEL MFLAGS VPATH DESTDIR

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Prints the major version of $PG_CONFIG.
pg_major() {
	"$PG_CONFIG" --version | sed -E 's/[^0-9]*([0-9]+).*/\1/'
}

# Prints rowlog.control's version in three parts, as PGXN requires.
release_version() {
	sed -nE "s/^default_version = '(.*)'/\1.0.0/p" "$root/rowlog.control" | cut -d. -f1-3
}

# Installs the named groups of packages; see scripts/packages.
need() {
	"$scripts/packages" "$@" >&2
}

# Sets $work to a new folder that the server's user can read, and removes it on exit.
make_work_dir() {
	work=$(mktemp -d "${TMPDIR:-/tmp}/rowlog.XXXXXX")
	trap remove_work_dir EXIT
	chmod 755 "$work"
}

remove_work_dir() {
	rm -rf "$work"
}

# Sets $cache to the folder that keeps other PostgreSQL builds between runs.
open_cache() {
	cache=${ROWLOG_CACHE:-${TMPDIR:-/var/tmp}/rowlog-ci}
	mkdir -p "$cache"

	# We run what is in there, and anyone can make a folder in /var/tmp.
	[[ -O $cache || $(stat -c %u "$cache") == 0 ]] ||
		die "$cache belongs to another user; set ROWLOG_CACHE"
}

# copy_source DIR: the checkout without what .gitignore lists. Needs no git.
copy_source() {
	mkdir -p "$1"
	sed -e '/^#/d' -e 's,^/,./,' -e 's,/$,,' "$root/.gitignore" |
		tar -c -C "$root" --exclude=.git --exclude-from=- --mode=u+w,go=rX . |
		tar -x -C "$1" --no-same-owner
}

# PostgreSQL refuses to run as root, so root lends the server the user nobody.
as_server_user() {
	if ((EUID == 0)); then
		setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups \
			env USER=nobody LOGNAME=nobody "$@"
	else
		env "$@"
	fi
}

give_to_server_user() {
	((EUID != 0)) || chown -R nobody "$@"
}

passed=0 failed=0

# check NAME COMMAND...: counts the command as one test.
check() {
	local name=$1 status
	shift
	# Inside an `if`, set -e would not stop a function at its first failure.
	set +e
	(set -e && "$@")
	status=$?
	set -e
	if ((status == 0)); then
		passed=$((passed + 1))
		echo "$name ... ok"
	else
		failed=$((failed + 1))
		echo "$name ... FAILED"
	fi
}

# Prints the last line of a test run. Fails if a test failed or none ran.
summary() {
	echo "$passed passed, $failed failed"
	((failed == 0 && passed > 0))
}
