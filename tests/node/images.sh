#!/usr/bin/env bash
# Builds every image that the `dev` overlay names, as archives in a folder: images.sh FOLDER
#
# Ours come from the Containerfile. So that no registry is needed, their base and the servers'
# images are made here from Debian's and conda-forge's packages.
set -euo pipefail
if [ $$ != 1 ]; then # buildah's mounts and processes end with these namespaces
  exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
out=$(realpath "$1") && work=$out/work
servers=$(dirname "$(dirname "$(command -v weed)")")
mkdir "$work" && echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$work/policy.json"
helpers=$(dirname "$(command -v netavark)")
export BUILDAH_ISOLATION=chroot CONTAINERS_HELPER_BINARY_DIR=$helpers TMPDIR=$work
builder="buildah --root $work/storage --runroot $work/run --storage-driver overlay"
policy="--signature-policy $work/policy.json"
limits="--ulimit nofile=4096:4096 --ulimit nproc=4096:4096" # its defaults may exceed ours

debian=$work/debian
mmdebstrap --quiet --variant=essential bookworm "$debian" \
  --include=passwd,libssl3,libsqlite3-0,libffi8,libexpat1,libreadline8,libstdc++6,libuuid1
chroot "$debian" useradd --uid 999 postgres
# The servers go to /opt, as a pod's volume may hide their own path. PostgreSQL looks there for time zones.
mkdir -p "$debian${servers%/*}" && ln --symbolic /opt/servers "$debian$servers"
cp --recursive --dereference /etc/ssl "$debian/etc/"
cp --archive "$(python -c 'import sys; print(sys.base_prefix)')/." "$debian/usr/local/"
tests/node/without-cuda.sh "$debian/usr/local"

base=$($builder from $policy scratch)
$builder copy --quiet "$base" "$debian" /
$builder config --env SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
  --env UV_EXCLUDE=/usr/local/cuda-packages.txt --env LD_LIBRARY_PATH=/usr/local/lib \
  --env PATH="/usr/local/bin:/usr/bin:/usr/sbin:/opt/servers/bin" "$base"
$builder commit --quiet $policy --rm "$base" base >/dev/null

make --silent images BUILDER="$builder" REGISTRY=docker.io/library/ \
  BUILD_FLAGS="--quiet $policy $limits --build-arg BASE=localhost/base --build-arg TORCH_BACKEND="

# One image stands for the servers' own, and for the pause container.
container=$($builder from $policy base)
$builder copy --quiet "$container" "$servers/lib" /opt/servers/lib
$builder copy --quiet "$container" "$servers/share" /opt/servers/share
$builder copy --quiet "$container" "$servers"/bin/{weed,postgres,initdb,psql,pg_ctl,pg_isready} \
  tests/node/entrypoint.sh /opt/servers/bin/
$builder config --cmd entrypoint.sh "$container"
$builder commit --quiet $policy --rm "$container" docker.io/library/servers:1 >/dev/null

for image in $($builder images --format '{{.Name}}:{{.Tag}}' | grep ^docker.io/); do
  $builder push --quiet $policy "$image" "docker-archive:$out/$(basename "${image%:*}").tar:$image"
done
umount --lazy --recursive "$work/storage/overlay" || true
rm -rf "$work"
