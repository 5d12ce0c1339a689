# PIPELINE DEFINITION
# Name: evaluate
# Description: Scores each USV and the fleet on held-out groups.
# Inputs:
#    bundle: system.Model
#    job: system.Dataset
# Outputs:
#    confusion: system.ClassificationMetrics
#    report: system.HTML
#    scores: system.Metrics
components:
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        bundle:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        confusion:
          artifactType:
            schemaTitle: system.ClassificationMetrics
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
        scores:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(\n    job: Input[Dataset],\n    bundle: Input[Model],\n\
          \    scores: Output[Metrics],\n    confusion: Output[ClassificationMetrics],\n\
          \    report: Output[HTML],\n) -> None:\n    \"\"\"Scores each USV and the\
          \ fleet on held-out groups.\"\"\"\n    import shutil\n\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.runs.mlflow_metrics import headline_metrics\n\
          \    from hydrofleet.steps import evaluate as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"evaluate\"):\n        loaded_job\
          \ = Job(**get(job))\n        evaluation = step.evaluate(loaded_job, get(bundle)[\"\
          entry\"])\n        put(scores, **evaluation)\n        for name, value in\
          \ headline_metrics(evaluation).items():\n            scores.log_metric(name,\
          \ value)\n        confusion.log_confusion_matrix(\n            evaluation[\"\
          classes\"], evaluation[\"test\"][\"fleet\"][\"confusion\"]\n        )\n\
          \        shutil.copyfile(loaded_job.report, report.path)\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: evaluate
root:
  dag:
    outputs:
      artifacts:
        confusion:
          artifactSelectors:
          - outputArtifactKey: confusion
            producerSubtask: evaluate
        report:
          artifactSelectors:
          - outputArtifactKey: report
            producerSubtask: evaluate
        scores:
          artifactSelectors:
          - outputArtifactKey: scores
            producerSubtask: evaluate
    tasks:
      evaluate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-evaluate
        inputs:
          artifacts:
            bundle:
              componentInputArtifact: bundle
            job:
              componentInputArtifact: job
        taskInfo:
          name: evaluate
  inputDefinitions:
    artifacts:
      bundle:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
  outputDefinitions:
    artifacts:
      confusion:
        artifactType:
          schemaTitle: system.ClassificationMetrics
          schemaVersion: 0.0.1
      report:
        artifactType:
          schemaTitle: system.HTML
          schemaVersion: 0.0.1
      scores:
        artifactType:
          schemaTitle: system.Metrics
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
