# PIPELINE DEFINITION
# Name: choose-best
# Description: Returns `overrides` with the best trial's settings.
# Inputs:
#    job: system.Dataset
#    overrides: list
#    trials: system.Dataset
# Outputs:
#    Output: list
components:
  comp-choose-best:
    executorLabel: exec-choose-best
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        trials:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
      parameters:
        overrides:
          parameterType: LIST
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-choose-best:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - choose_best
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef choose_best(\n    job: Input[Dataset],\n    trials: Input[List[Dataset]],\
          \  # noqa: UP006\n    overrides: list[str],\n) -> list[str]:\n    \"\"\"\
          Returns `overrides` with the best trial's settings.\"\"\"\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.tuning import search as step\n    from\
          \ hydrofleet_components.hints import without_hint\n    from hydrofleet_components.runtime\
          \ import get, task\n\n    with task(\"tune\"):\n        return step.choose_best(Job(**get(job)),\
          \ without_hint(overrides))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: choose-best
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: choose-best
    tasks:
      choose-best:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-choose-best
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
            trials:
              componentInputArtifact: trials
          parameters:
            overrides:
              componentInputParameter: overrides
        taskInfo:
          name: choose-best
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      trials:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        isArtifactList: true
    parameters:
      overrides:
        parameterType: LIST
  outputDefinitions:
    parameters:
      Output:
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
