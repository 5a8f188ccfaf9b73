#!/bin/sh
# Installs what the build needs on Debian or Ubuntu. With --tests, also what the tests need.
set -eu

packages="ca-certificates cmake gcc libarchive-dev libc6-dev libcjson-dev libcurl4-openssl-dev
  libisal-dev libssl-dev make pkg-config python3 python3-venv scdoc zlib1g-dev"
case "$*" in
  "") ;;
  --tests) packages="$packages $(sed 's/#.*//' "$(dirname "$0")/../tests/debian-packages.txt")" ;;
  *) echo "usage: $0 [--tests]" >&2; exit 2 ;;
esac

if ! command -v apt-get >/dev/null; then
  echo "$0 needs apt. docs/installing.md lists what to install on other systems." >&2
  exit 1
fi

missing=
for package in $packages; do
  dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Debian starts a daemon when it is installed, unless this file forbids it. The tests start their own.
policy=/usr/sbin/policy-rc.d
if [ "$*" = --tests ] && [ ! -e $policy ]; then
  trap 'as_root rm -f $policy' EXIT
  trap 'exit 1' HUP INT TERM
  printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
  as_root chmod +x $policy
fi

echo "Installing:$missing" >&2
as_root apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
  -o DPkg::Lock::Timeout=300 $missing
