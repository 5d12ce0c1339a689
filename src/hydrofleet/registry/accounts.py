"""Creates the pipelines' account on a cluster's MLflow server. The install runs this in its pod.

The account may add runs and versions and move aliases. It can delete nothing and manage no user.
Its password comes from standard input.
"""

import os
import sys

from mlflow.exceptions import MlflowException
from mlflow.server.auth.client import AuthServiceClient

from hydrofleet.registry.database import MODEL
from hydrofleet.registry.tracking import open_experiment
from hydrofleet.registry.versions import create_model
from hydrofleet.storage.store import open_store

_USER = "pipeline"


def create_account(server: str, password: str) -> None:
    accounts, store = AuthServiceClient(server), open_store()
    try:
        accounts.create_user(_USER, password)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        accounts.update_user_password(_USER, password)
    # The admin creates both, because MLflow lets their creator delete them.
    create_model(store)
    for kind, name in ("experiment", open_experiment(store)), ("registered_model", MODEL):
        if accounts.get_user_permission(_USER, kind, name).permission != "EDIT":
            accounts.grant_user_permission(_USER, kind, name, "EDIT")


if __name__ == "__main__":
    os.environ |= {
        "MLFLOW_TRACKING_URI": "http://127.0.0.1:5000",
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": os.environ["MLFLOW_AUTH_ADMIN_PASSWORD"],
    }
    create_account(os.environ["MLFLOW_TRACKING_URI"], sys.stdin.read())
