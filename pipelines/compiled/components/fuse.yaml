# PIPELINE DEFINITION
# Name: fuse
# Description: Fits the fleet's fusion head and packs it with the networks.
# Inputs:
#    job: system.Dataset
#    networks: system.Model
# Outputs:
#    bundle: system.Model
components:
  comp-fuse:
    executorLabel: exec-fuse
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        networks:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
    outputDefinitions:
      artifacts:
        bundle:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-fuse:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - fuse
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef fuse(job: Input[Dataset], networks: Input[List[Model]], bundle:\
          \ Output[Model]) -> None:  # noqa: UP006\n    \"\"\"Fits the fleet's fusion\
          \ head and packs it with the networks.\"\"\"\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.steps import fuse as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"fuse\"):\n        trained = {network[\"\
          usv\"]: network[\"entry\"] for network in map(get, networks)}\n        put(bundle,\
          \ entry=step.fuse(Job(**get(job)), trained))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: fuse
root:
  dag:
    outputs:
      artifacts:
        bundle:
          artifactSelectors:
          - outputArtifactKey: bundle
            producerSubtask: fuse
    tasks:
      fuse:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-fuse
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
            networks:
              componentInputArtifact: networks
        taskInfo:
          name: fuse
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      networks:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        isArtifactList: true
  outputDefinitions:
    artifacts:
      bundle:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
