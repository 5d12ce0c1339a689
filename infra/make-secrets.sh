#!/usr/bin/env bash
# Generates the platform's passwords, once. They go through pipes, so no process list shows them.
set -euo pipefail
exists() { kubectl get secret "$2" --namespace "$1" --ignore-not-found --output name; }
create() { kubectl create secret generic "$2" --namespace "$1" --from-env-file /dev/stdin; }
value() { kubectl get secret platform --namespace hydrofleet --output "jsonpath={.data.$1}" | base64 --decode; }

if [ -z "$(exists hydrofleet platform)" ]; then
  for name in POSTGRES_PASSWORD MLFLOW_DATABASE_PASSWORD OPTUNA_DATABASE_PASSWORD \
    MINIO_ROOT_PASSWORD MLFLOW_AUTH_ADMIN_PASSWORD MLFLOW_FLASK_SERVER_SECRET_KEY; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
  done | create hydrofleet platform
fi

if [ -z "$(exists kubeflow hydrofleet)" ]; then
  admin="$(value MLFLOW_AUTH_ADMIN_PASSWORD)"
  optuna="$(value OPTUNA_DATABASE_PASSWORD)"
  printf '%s\n' MLFLOW_TRACKING_USERNAME=admin "MLFLOW_TRACKING_PASSWORD=$admin" \
    "HYDROFLEET_TUNING_DATABASE=postgresql://optuna:$optuna@postgresql.hydrofleet.svc:5432/optuna" |
    create kubeflow hydrofleet
fi
