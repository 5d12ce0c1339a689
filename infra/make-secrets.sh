#!/usr/bin/env bash
# Generates the passwords and the S3 server's certificate, if they are missing.
# They go through pipes, so no process list shows them.
set -euo pipefail
. "$(dirname "$0")/common.sh"
save() { kubectl create "$@" --dry-run=client --output yaml | apply -f -; }

passwords=""
for name in POSTGRES_PASSWORD MLFLOW_DATABASE_PASSWORD OPTUNA_DATABASE_PASSWORD S3_ROOT_PASSWORD \
  S3_SIGNING_KEY MLFLOW_AUTH_ADMIN_PASSWORD MLFLOW_PIPELINE_PASSWORD MLFLOW_FLASK_SERVER_SECRET_KEY; do
  value=$(secret platform $name)
  passwords+="$name=${value:-$(openssl rand -hex 24)}"$'\n'
done
save secret generic platform --namespace hydrofleet --from-env-file <(echo "$passwords")

mlflow=$(secret platform MLFLOW_PIPELINE_PASSWORD) optuna=$(secret platform OPTUNA_DATABASE_PASSWORD)
save secret generic hydrofleet --namespace kubeflow --from-env-file <(
  printf '%s\n' MLFLOW_TRACKING_USERNAME=pipeline "MLFLOW_TRACKING_PASSWORD=$mlflow" \
    "HYDROFLEET_TUNING_DATABASE=postgresql://optuna:$optuna@postgresql.hydrofleet.svc:5432/optuna"
)

certificate=$(secret s3-tls tls.crt)
if [ -z "$certificate" ]; then
  # S3_NAMES adds the addresses that boats use, as in DNS:s3.example.org,IP:192.0.2.7
  names=DNS:s3.hydrofleet.svc,DNS:localhost,IP:127.0.0.1${S3_NAMES:+,$S3_NAMES}
  key=$(openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve)
  certificate=$(openssl req -x509 -key <(echo "$key") -days 3650 -subj /CN=s3.hydrofleet.svc \
    -addext "subjectAltName=$names" -addext basicConstraints=critical,CA:false)
  save secret tls s3-tls --namespace hydrofleet --cert <(echo "$certificate") --key <(echo "$key")
fi
for namespace in hydrofleet kubeflow; do
  save configmap s3-certificate --namespace $namespace --from-literal "ca.crt=$certificate"
done
