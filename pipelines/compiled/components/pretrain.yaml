# PIPELINE DEFINITION
# Name: pretrain
# Description: Gets the backbone's starting weights, and pre-trains it on any sonar images.
# Inputs:
#    job: system.Dataset
# Outputs:
#    backbone: system.Model
components:
  comp-pretrain:
    executorLabel: exec-pretrain
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        backbone:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-pretrain:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - pretrain
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef pretrain(job: Input[Dataset], backbone: Output[Model]) -> None:\n\
          \    \"\"\"Gets the backbone's starting weights, and pre-trains it on any\
          \ sonar images.\"\"\"\n    from hydrofleet.runs.job import Job\n    from\
          \ hydrofleet.steps import pretrain as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"pretrain\"):\n        put(backbone,\
          \ entry=step.pretrain(Job(**get(job))))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: pretrain
root:
  dag:
    outputs:
      artifacts:
        backbone:
          artifactSelectors:
          - outputArtifactKey: backbone
            producerSubtask: pretrain
    tasks:
      pretrain:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-pretrain
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
        taskInfo:
          name: pretrain
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
  outputDefinitions:
    artifacts:
      backbone:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
