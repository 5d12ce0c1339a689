# PIPELINE DEFINITION
# Name: train-shared
# Description: Trains the network that the USVs share, unless each is to train its own.
# Inputs:
#    backbone: system.Model
#    features: system.Dataset
#    job: system.Dataset
# Outputs:
#    shared: system.Model
components:
  comp-train-shared:
    executorLabel: exec-train-shared
    inputDefinitions:
      artifacts:
        backbone:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        features:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        shared:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-train-shared:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_shared
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train_shared(\n    job: Input[Dataset],\n    features: Input[List[Dataset]],\
          \  # noqa: UP006\n    backbone: Input[Model],\n    shared: Output[Model],\n\
          ) -> None:\n    \"\"\"Trains the network that the USVs share, unless each\
          \ is to train its own.\"\"\"\n    from hydrofleet.runs.job import Job\n\
          \    from hydrofleet.steps import train as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"train\"):\n        put(shared,\
          \ entry=step.train_shared(Job(**get(job)), get(backbone)[\"entry\"]))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: train-shared
root:
  dag:
    outputs:
      artifacts:
        shared:
          artifactSelectors:
          - outputArtifactKey: shared
            producerSubtask: train-shared
    tasks:
      train-shared:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train-shared
        inputs:
          artifacts:
            backbone:
              componentInputArtifact: backbone
            features:
              componentInputArtifact: features
            job:
              componentInputArtifact: job
        taskInfo:
          name: train-shared
  inputDefinitions:
    artifacts:
      backbone:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
      features:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        isArtifactList: true
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
  outputDefinitions:
    artifacts:
      shared:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
