#!/usr/bin/env bash
# Runs a command beside a real one-node Kubernetes that has a folder's images:
#
#   node.sh IMAGES COMMAND...
#
# Both run in namespaces of their own, with no route out. Nothing outlives the command.
set -euo pipefail
hierarchy() { local name=${1#name=} && echo "/sys/fs/cgroup/${name:-unified}"; }

if [ $$ != 1 ]; then
  state=$(mktemp -d) cgroups=()
  trap 'find "${cgroups[@]}" -depth -type d -delete; rm -rf "$state"' EXIT
  # The node's cgroups are under the caller's, so the caller's limits still hold.
  while IFS=: read -r _ controllers path; do
    parent=$(hierarchy "$controllers")$path
    cgroups+=("$parent/${state##*/}")
    mkdir -p "${cgroups[-1]}"
    for file in "$parent"/cpuset.{cpus,mems}; do
      [ ! -e "$file" ] || cat "$file" >"${cgroups[-1]}/${file##*/}"
    done
  done </proc/self/cgroup
  (
    for cgroup in "${cgroups[@]}"; do echo $BASHPID >"$cgroup/cgroup.procs"; done
    NODE_STATE=$state exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child \
      --mount-proc "$0" "$@"
  )
  exit
fi

here=$(realpath "$(dirname "$0")") images=$(realpath "$1") && shift
pushd "$NODE_STATE" >/dev/null
export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/cache
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

hostname node
ip link set lo up
ip link add nowhere type bridge
ip address add 10.99.0.1/24 dev nowhere
ip link set nowhere up
ip route add default dev nowhere
sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
echo "nameserver 10.99.0.1" >resolv.conf
mount --bind resolv.conf /etc/resolv.conf

mount --make-rshared /
for folder in /run /var/log /var/lib /sys/fs/cgroup; do mount -t tmpfs none $folder; done
while IFS=: read -r _ controllers _; do
  type=cgroup$([ -n "$controllers" ] || echo 2)
  mount --mkdir -t "$type" -o "rw,${controllers/name=/none,name=}" none "$(hierarchy "$controllers")"
done </proc/self/cgroup
# The kubelet would change these for the whole machine, so it is given copies.
for setting in /proc/sys/{vm/{overcommit_memory,panic_on_oom},kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}}; do
  cat "$setting" >"${setting##*/}"
  mount --bind "${setting##*/}" "$setting"
done

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens
openssl genrsa -out accounts.key 2048 2>/dev/null
kubectl config set-cluster node --server=https://10.99.0.1:6443 --certificate-authority=apiserver.crt >/dev/null
kubectl config set-credentials admin --token="$token" >/dev/null
kubectl config set-context node --cluster=node --user=admin >/dev/null
kubectl config use-context node >/dev/null
mkdir cni && cp "$here/config/cni.conflist" cni/
sed "s|STATE|$PWD|; s|PLUGINS|$(dirname "$(command -v kubelet)")/../lib/cni|" \
  "$here/config/containerd.toml" >containerd.toml

start() { "$@" >"$1.log" 2>&1 & }
await() {
  for _ in {1..240}; do "$@" >/dev/null 2>&1 && return || sleep 0.5; done
  tail ./*.log
  "$@"
}
start containerd --config containerd.toml
start etcd --data-dir etcd
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=10.99.0.1 \
  --cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC \
  --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
  --service-account-issuer=node --service-cluster-ip-range=10.96.0.0/24 \
  --kubelet-preferred-address-types=InternalIP --feature-gates=WatchList=false # etcd is too old
await ctr version
printf '%s\0' "$images"/*.tar | xargs -0 -n 1 -P 2 ctr --namespace k8s.io images import >/dev/null
for name in $(kubectl kustomize "$here/../../k8s/overlays/dev" | sed -n '/hydrofleet-/d; s/^ *image: //p'); do
  [[ $name == */* ]] || name=docker.io/library/$name
  ctr --namespace k8s.io images tag --force docker.io/library/servers:1 "$name" >/dev/null
done
await kubectl get --raw /readyz
start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false \
  --service-account-private-key-file accounts.key --root-ca-file apiserver.crt
start kube-scheduler --kubeconfig kubeconfig --leader-elect=false
# Zeros leave the machine's connection tracking as it is.
start kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.244.0.0/24 --conntrack-max-per-core=0 \
  --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
start kubelet --config "$here/config/kubelet.yaml" --kubeconfig kubeconfig --root-dir "$PWD/kubelet" \
  --node-ip 10.99.0.1
start coredns -conf "$here/config/Corefile"

kubectl apply --filename "$here/config/storage-class.yaml" >/dev/null
for number in {1..24}; do
  mkdir -p "volumes/$number"
  sed "s|NUMBER|$number|; s|STATE|$PWD|" "$here/config/volume.yaml"
done | kubectl apply --filename - >/dev/null
await kubectl wait node/node --for=condition=Ready --timeout=0
popd >/dev/null
"$@"
