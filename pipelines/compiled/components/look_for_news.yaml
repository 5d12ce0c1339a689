# PIPELINE DEFINITION
# Name: look-for-news
# Description: Returns a name for the data and settings as they are, or nothing if already trained on.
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
  comp-look-for-news:
    executorLabel: exec-look-for-news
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
    exec-look-for-news:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - look_for_news
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef look_for_news(\n    data: str, fleet: str, sonar: str, recipe:\
          \ str, overrides: list[str], usvs: int\n) -> str:\n    \"\"\"Returns a name\
          \ for the data and settings as they are, or nothing if already trained on.\"\
          \"\"\n    from hydrofleet.steps import news as step\n    from hydrofleet.steps.ingest\
          \ import Request\n    from hydrofleet_components.runtime import task\n\n\
          \    with task(\"look\"):\n        return step.look_for_news(Request.of(locals()))\n\
          \n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: look-for-news
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: look-for-news
    tasks:
      look-for-news:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-look-for-news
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
          name: look-for-news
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
