# PIPELINE DEFINITION
# Name: deploy
# Description: Deploys the champion to every USV in the fleet file.
# Inputs:
#    fleet: str
components:
  comp-deploy:
    executorLabel: exec-deploy
    inputDefinitions:
      parameters:
        fleet:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-deploy:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - deploy
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef deploy(fleet: str) -> None:\n    \"\"\"Deploys the champion to\
          \ every USV in the fleet file.\"\"\"\n    from hydrofleet_components.hints\
          \ import without_hint\n    from hydrofleet_components.runtime import task\n\
          \    from hydrofleet_serving.deployment.releases import deploy_champion\n\
          \n    with task(\"deploy\"):\n        deploy_champion(without_hint(fleet))\n\
          \n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: deploy
root:
  dag:
    tasks:
      deploy:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-deploy
        inputs:
          parameters:
            fleet:
              componentInputParameter: fleet
        taskInfo:
          name: deploy
  inputDefinitions:
    parameters:
      fleet:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
