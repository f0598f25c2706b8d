#!/bin/sh
# Makes the certificates with which a scheduler and Gangway know each other, good for ten years:
#   FOLDER/server/{ca.crt,tls.crt,tls.key}   for Gangway, at 127.0.0.1 and at HOSTNAME
#   FOLDER/client/{ca.crt,tls.crt,tls.key}   for kube-scheduler
# Gangway admits every client of the CA, so the CA's key is thrown away.
set -eu
folder=${1:?usage: make-certificates.sh FOLDER [HOSTNAME]}
umask 077
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

cat > "$work/openssl.cnf" <<END
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
extendedKeyUsage = serverAuth
authorityKeyIdentifier = keyid
subjectAltName = IP:127.0.0.1, DNS:${2:-localhost}
[client]
extendedKeyUsage = clientAuth
authorityKeyIdentifier = keyid
END

openssl ecparam -genkey -name prime256v1 -noout -out "$work/ca.key"
openssl req -new -x509 -sha256 -days 3650 -config "$work/openssl.cnf" -extensions ca -subj /CN=gangway-ca \
  -key "$work/ca.key" -out "$work/ca.crt"
for side in server client; do
  mkdir -p "$folder/$side"
  cp "$work/ca.crt" "$folder/$side/ca.crt"
  openssl ecparam -genkey -name prime256v1 -noout -out "$folder/$side/tls.key"
  openssl req -new -config "$work/openssl.cnf" -subj "/CN=gangway-$side" -key "$folder/$side/tls.key" -out "$work/request"
  openssl x509 -req -sha256 -days 3650 -extfile "$work/openssl.cnf" -extensions "$side" -in "$work/request" \
    -CA "$work/ca.crt" -CAkey "$work/ca.key" -CAcreateserial -CAserial "$work/serial" -out "$folder/$side/tls.crt"
done
