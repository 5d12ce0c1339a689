"""The retraining pipeline, for a schedule: train if there is new data, then deploy the champion."""

from typing import Any

from kfp import dsl

from hydrofleet_components.check_new_data import check_new_data
from hydrofleet_components.deploy import deploy
from hydrofleet_components.mark_trained import mark_trained
from hydrofleet_pipelines.form import REQUEST, parameters
from hydrofleet_pipelines.training import training


@parameters(REQUEST)
def retraining(**request: Any) -> None:
    """Trains if the data has changed, then deploys the champion to every USV in the fleet file."""
    new_data = check_new_data(**request).output
    with dsl.If(new_data != "", "new-data"):
        outcome = training(**request)
        deploy(fleet=request["fleet"]).after(mark_trained(new_data=new_data, outcome=outcome))
    with dsl.Else("no-new-data"):
        deploy(fleet=request["fleet"])  # for USVs that were out of range last time
