# PIPELINE DEFINITION
# Name: train-usv
# Description: Trains one USV's network.
# Inputs:
#    job: system.Dataset
#    start: system.Model
#    usv: str
# Outputs:
#    network: system.Model
components:
  comp-train-usv:
    executorLabel: exec-train-usv
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        start:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        usv:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        network:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-train-usv:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_usv
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train_usv(job: Input[Dataset], start: Input[Model], usv: str,\
          \ network: Output[Model]) -> None:\n    \"\"\"Trains one USV's network.\"\
          \"\"\n    from hydrofleet.runs.job import Job\n    from hydrofleet.steps\
          \ import train as step\n    from hydrofleet_components.runtime import get,\
          \ put, share_cores, task\n\n    with task(f\"train {usv}\"):\n        loaded_job\
          \ = Job(**get(job))\n        share_cores(len(loaded_job.data.usvs))\n  \
          \      put(network, usv=usv, entry=step.train_usv(loaded_job, get(start)[\"\
          entry\"], usv))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: train-usv
root:
  dag:
    outputs:
      artifacts:
        network:
          artifactSelectors:
          - outputArtifactKey: network
            producerSubtask: train-usv
    tasks:
      train-usv:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train-usv
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
            start:
              componentInputArtifact: start
          parameters:
            usv:
              componentInputParameter: usv
        taskInfo:
          name: train-usv
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      start:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
    parameters:
      usv:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      network:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
