"""The name that keeps two fleets apart on one cluster and one MLflow server.

It names the USVs' namespace, the pipelines' ConfigMap, the experiments and the registered model.
"""

import os

PROJECT = os.environ.get("HYDROFLEET_PROJECT") or "hydrofleet"
