# PIPELINE DEFINITION
# Name: featurise
# Description: Computes the features that the cache lacks, for one part of the shards, such as 2/8.
# Inputs:
#    job: system.Dataset
#    part: str
# Outputs:
#    features: system.Dataset
components:
  comp-featurise:
    executorLabel: exec-featurise
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        part:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        features:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-featurise:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - featurise
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef featurise(job: Input[Dataset], part: str, features: Output[Dataset])\
          \ -> None:\n    \"\"\"Computes the features that the cache lacks, for one\
          \ part of the shards, such as 2/8.\"\"\"\n    from hydrofleet.runs.job import\
          \ Job\n    from hydrofleet.steps import featurise as step\n    from hydrofleet_components.runtime\
          \ import get, put, share_cores, task\n\n    with task(\"featurise\"):\n\
          \        number, parts = map(int, part.split(\"/\"))\n        share_cores(parts)\n\
          \        put(features, entry=step.featurise(Job(**get(job)), number, parts))\n\
          \n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: featurise
root:
  dag:
    outputs:
      artifacts:
        features:
          artifactSelectors:
          - outputArtifactKey: features
            producerSubtask: featurise
    tasks:
      featurise:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-featurise
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
          parameters:
            part:
              componentInputParameter: part
        taskInfo:
          name: featurise
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      part:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      features:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
