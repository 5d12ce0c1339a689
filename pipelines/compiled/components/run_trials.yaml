# PIPELINE DEFINITION
# Name: run-trials
# Description: Runs trials beside the other workers until the study has enough.
# Inputs:
#    backbone: system.Model
#    job: system.Dataset
#    worker: str
#    workers: int
# Outputs:
#    trials: system.Dataset
components:
  comp-run-trials:
    executorLabel: exec-run-trials
    inputDefinitions:
      artifacts:
        backbone:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        worker:
          parameterType: STRING
        workers:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        trials:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-run-trials:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - run_trials
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef run_trials(\n    job: Input[Dataset],\n    backbone: Input[Model],\n\
          \    worker: str,\n    workers: int,\n    trials: Output[Dataset],\n) ->\
          \ None:\n    \"\"\"Runs trials beside the other workers until the study\
          \ has enough.\"\"\"\n    from hydrofleet.runs.job import Job\n    from hydrofleet.tuning\
          \ import search as step\n    from hydrofleet_components.runtime import get,\
          \ put, share_cores, task\n\n    with task(f\"worker {int(worker) + 1}\"\
          ):\n        share_cores(workers)\n        put(trials, count=step.run_trials(Job(**get(job)),\
          \ int(worker)))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: run-trials
root:
  dag:
    outputs:
      artifacts:
        trials:
          artifactSelectors:
          - outputArtifactKey: trials
            producerSubtask: run-trials
    tasks:
      run-trials:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-run-trials
        inputs:
          artifacts:
            backbone:
              componentInputArtifact: backbone
            job:
              componentInputArtifact: job
          parameters:
            worker:
              componentInputParameter: worker
            workers:
              componentInputParameter: workers
        taskInfo:
          name: run-trials
  inputDefinitions:
    artifacts:
      backbone:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      worker:
        parameterType: STRING
      workers:
        parameterType: NUMBER_INTEGER
  outputDefinitions:
    artifacts:
      trials:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
