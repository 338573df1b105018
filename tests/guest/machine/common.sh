# shellcheck shell=bash
# Shared by the scripts that build and boot the test machine.

machine_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034 # used by the scripts that source this file
source_dir=$(cd "$machine_dir/../../.." && pwd)
cache_dir=${HYPTRACED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hyptraced}
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# The Debian mirror that this machine already uses.
debian_mirror() {
	local mirror=${DEBIAN_MIRROR:-}

	# shellcheck disable=SC2016 # apt expands these
	[ -n "$mirror" ] || mirror=$(apt-get indextargets --format '$(REPO_URI)' \
		'Origin: Debian' 'Label: Debian' | sed -n 1p)
	[ -n "$mirror" ] ||
		die "apt knows no Debian mirror; run apt-get update or set DEBIAN_MIRROR"
	echo "${mirror%/}"
}

# private_apt TOOL ARCH "SUITE..." ARG...
# Runs apt-get or apt-cache on other suites; the machine's own lists stay as they are.
private_apt() {
	local tool=$1 arch=$2 suites=$3 suite
	local dir=$cache_dir/apt/$arch-${suites// /+}
	local options=(-o "Dir::Etc::sourcelist=$dir/sources.list"
		-o "Dir::Etc::sourceparts=$dir/none" -o "Dir::State::lists=$dir/lists"
		-o "Dir::State::status=$dir/status" -o "Dir::Cache=$dir/cache"
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
		-o APT::Sandbox::User=root -o Acquire::Retries=3)
	shift 3

	if [ -z "$(find "$dir/updated" -mmin -720 2>/dev/null)" ]; then
		mkdir -p "$dir"/{none,lists/partial,cache/archives/partial}
		: >"$dir/status"
		for suite in $suites; do
			echo "deb [signed-by=$keyring] $(debian_mirror) $suite main"
		done >"$dir/sources.list"
		apt-get "${options[@]}" -qq update >&2
		touch "$dir/updated"
	fi
	"$tool" "${options[@]}" "$@"
}

# unpack_packages ARCH "SUITE..." DIR PACKAGE...
unpack_packages() {
	local arch=$1 suites=$2 dir=$3 deb
	shift 3

	mkdir -p "$dir/.debs"
	(cd "$dir/.debs" && private_apt apt-get "$arch" "$suites" -qq download "$@" >&2)
	for deb in "$dir"/.debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -C "$dir" -x --keep-directory-symlink
	done
	rm -r "$dir/.debs"
}

# cached NAME BUILDER RECIPE_FILE...
# Prints the folder that `BUILDER FOLDER` made, and makes it once for each recipe.
cached() {
	local name=$1 builder=$2 dir
	shift 2
	dir=$cache_dir/$name-$(cat "$@" | sha256sum | cut -c1-12)

	mkdir -p "$cache_dir"
	(
		flock 9
		[ ! -e "$dir/.complete" ] || exit 0
		echo "building $name in $dir" >&2
		rm -rf "$dir"
		mkdir "$dir"
		"$builder" "$dir" >&2
		touch "$dir/.complete"
	) 9>"$dir.lock"
	echo "$dir"
}
