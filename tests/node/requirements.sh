#!/usr/bin/env bash
# Fails, and says why, on a machine that cannot run the test node.
skip() { echo "Skipping the tests on a real node: $1."; exit 1; }

[ "$(uname -sm)" = "Linux x86_64" ] || skip "they need Linux on x86-64"
[ "$(id -u)" = 0 ] || skip "they need root"
for program in apt-get micromamba mmdebstrap gcc ip iptables openssl; do
  command -v $program >/dev/null || skip "$program is not installed"
done
unshare --net --mount --uts --cgroup --pid --fork true 2>/dev/null || skip "namespaces are not allowed"
[ -w /sys/fs/cgroup/memory ] || skip "the node needs writable version 1 cgroups"
grep -qw overlay /proc/filesystems || skip "the kernel has no overlay file system"
[ -d /proc/sys/net/bridge ] || skip "the kernel module br_netfilter is not loaded"
(($(df --output=avail --block-size=1G "${TMPDIR:-/tmp}" | tail -1) >= 15)) ||
  skip "the images need 15 GB in ${TMPDIR:-/tmp}"
