"""The tuning pipeline: an Optuna study, then the training pipeline with its best settings."""

from kfp import dsl

from hydrofleet_components.choose_best import choose_best
from hydrofleet_components.conclude_tuning import conclude_tuning
from hydrofleet_components.featurise import featurise
from hydrofleet_components.ingest import ingest
from hydrofleet_components.open_search import open_search
from hydrofleet_components.pretrain import pretrain
from hydrofleet_components.run_trials import run_trials
from hydrofleet_pipelines.training import training


@dsl.pipeline(name="hydrofleet-tuning")
def tuning(
    data: str,
    home: str,
    bucket: str = "",
    sonar: str = "",
    recipe: str = "default",
    usvs: int = 1,
    overrides: list[str] = [],  # noqa: B006 (compiled into the DAG, never mutated)
    workers: int = 2,
) -> str:
    """Searches the recipe's tune.space on validation data, then trains and gates the best trial.

    Args:
        data: A folder, a manifest or an s3:// prefix.
        home: The folder for MLflow's database, which every task must be able to reach.
        bucket: An s3:// prefix for clips, features, models and reports. Else they go to home.
        sonar: Sonar images to pre-train on, in class folders or in Pascal VOC form.
        recipe: quick, default, paper or a YAML file.
        usvs: The size of the fleet, where the data names no USVs.
        overrides: Settings to change, each as KEY=VALUE, such as tune.trials=50.
        workers: Tasks that run trials side by side.
    """
    asked = {"data": data, "sonar": sonar, "recipe": recipe, "usvs": usvs}
    asked |= {"home": home, "bucket": bucket}
    job = ingest(**asked, overrides=overrides).set_caching_options(False).outputs["job"]
    opened = open_search(job=job, workers=workers)
    features, backbone = (step(job=job).after(opened).output for step in (featurise, pretrain))
    with dsl.ParallelFor(opened.output) as worker:
        ran = run_trials(
            job=job, features=features, backbone=backbone, worker=worker, workers=workers
        )
    best = choose_best(job=job, trials=dsl.Collected(ran.output), overrides=overrides)
    trained = training(**asked, overrides=best.output)
    outcome: str = conclude_tuning(job=job, outcome=trained.output).output
    return outcome
