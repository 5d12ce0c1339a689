from kfp.dsl import HTML, ClassificationMetrics, Dataset, Input, Metrics, Model, Output

from hydrofleet_components.definition import component


@component
def evaluate(
    job: Input[Dataset],
    bundle: Input[Model],
    scores: Output[Metrics],
    confusion: Output[ClassificationMetrics],
    report: Output[HTML],
) -> None:
    """Scores each USV and the fleet on held-out groups."""
    import shutil

    from hydrofleet.runs.job import Job
    from hydrofleet.runs.mlflow_metrics import headline_metrics
    from hydrofleet.steps import evaluate as step
    from hydrofleet_components.runtime import get, put, task

    with task("evaluate"):
        loaded_job = Job(**get(job))
        evaluation = step.evaluate(loaded_job, get(bundle)["entry"])
        put(scores, **evaluation)
        for name, value in headline_metrics(evaluation).items():
            scores.log_metric(name, value)
        confusion.log_confusion_matrix(
            evaluation["classes"], evaluation["test"]["fleet"]["confusion"]
        )
        shutil.copyfile(loaded_job.report, report.path)
