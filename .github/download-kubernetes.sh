#!/usr/bin/env bash
# download-kubernetes.sh 1.36 FOLDER
#
# Downloads the newest official patch release of a minor version, and checks it. FOLDER gets the release as
# server.tar.gz, and in bin/ the programs that the tests run.
set -euo pipefail
minor=$1 folder=$2

download() { curl --fail --silent --show-error --location --retry 5 --retry-all-errors --output "$1" "https://dl.k8s.io/release/$2"; }

mkdir -p "$folder/bin"
cd "$folder"
download version "stable-$minor.txt"
version=$(<version)
if [[ $version != "v$minor."* ]]; then
  echo "$version is no release of $minor" >&2
  exit 1
fi
download server.tar.gz "$version/kubernetes-server-linux-amd64.tar.gz"
download checksum "$version/kubernetes-server-linux-amd64.tar.gz.sha256"
echo "$(<checksum)  server.tar.gz" | sha256sum --check --strict
tar --extract --file server.tar.gz --directory bin --strip-components 3 \
  kubernetes/server/bin/{kube-apiserver,kube-controller-manager,kube-scheduler,kubectl}
echo "Kubernetes $version is in $folder"
