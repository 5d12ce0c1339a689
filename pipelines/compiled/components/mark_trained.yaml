# PIPELINE DEFINITION
# Name: mark-trained
# Description: Records that this data has been trained on, so that the next scheduled run can end early.
# Inputs:
#    new_data: str
#    outcome: str
components:
  comp-mark-trained:
    executorLabel: exec-mark-trained
    inputDefinitions:
      parameters:
        new_data:
          parameterType: STRING
        outcome:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-mark-trained:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - mark_trained
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef mark_trained(new_data: str, outcome: str) -> None:\n    \"\"\"\
          Records that this data has been trained on, so that the next scheduled run\
          \ can end early.\"\"\"\n    from hydrofleet.steps import new_data as step\n\
          \    from hydrofleet_components.runtime import task\n\n    with task(\"\
          mark trained\"):\n        step.mark_trained(new_data, outcome)\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: mark-trained
root:
  dag:
    tasks:
      mark-trained:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-mark-trained
        inputs:
          parameters:
            new_data:
              componentInputParameter: new_data
            outcome:
              componentInputParameter: outcome
        taskInfo:
          name: mark-trained
  inputDefinitions:
    parameters:
      new_data:
        parameterType: STRING
      outcome:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
