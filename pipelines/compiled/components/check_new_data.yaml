# PIPELINE DEFINITION
# Name: check-new-data
# Description: Returns a name for this data and these settings, or nothing if a run has trained on them.
# Inputs:
#    data: str
#    fleet: str
#    overrides: list
#    recipe: str
#    sonar: str
#    usvs: int
# Outputs:
#    Output: str
components:
  comp-check-new-data:
    executorLabel: exec-check-new-data
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        fleet:
          parameterType: STRING
        overrides:
          parameterType: LIST
        recipe:
          parameterType: STRING
        sonar:
          parameterType: STRING
        usvs:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-check-new-data:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - check_new_data
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef check_new_data(\n    data: str, fleet: str, sonar: str, recipe:\
          \ str, overrides: list[str], usvs: int\n) -> str:\n    \"\"\"Returns a name\
          \ for this data and these settings, or nothing if a run has trained on them.\"\
          \"\"\n    from hydrofleet.runs.request import Request\n    from hydrofleet.steps\
          \ import new_data as step\n    from hydrofleet_components.hints import without_hints\n\
          \    from hydrofleet_components.runtime import task\n\n    with task(\"\
          check data\"):\n        return step.check_new_data(Request.of(without_hints(locals())))\n\
          \n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: check-new-data
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: check-new-data
    tasks:
      check-new-data:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-check-new-data
        inputs:
          parameters:
            data:
              componentInputParameter: data
            fleet:
              componentInputParameter: fleet
            overrides:
              componentInputParameter: overrides
            recipe:
              componentInputParameter: recipe
            sonar:
              componentInputParameter: sonar
            usvs:
              componentInputParameter: usvs
        taskInfo:
          name: check-new-data
  inputDefinitions:
    parameters:
      data:
        parameterType: STRING
      fleet:
        parameterType: STRING
      overrides:
        parameterType: LIST
      recipe:
        parameterType: STRING
      sonar:
        parameterType: STRING
      usvs:
        parameterType: NUMBER_INTEGER
  outputDefinitions:
    parameters:
      Output:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
