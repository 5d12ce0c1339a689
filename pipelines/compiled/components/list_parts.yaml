# PIPELINE DEFINITION
# Name: list-parts
# Description: Divides the shards among the tasks that will featurise them.
# Inputs:
#    job: system.Dataset
# Outputs:
#    Output: list
components:
  comp-list-parts:
    executorLabel: exec-list-parts
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-list-parts:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - list_parts
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef list_parts(job: Input[Dataset]) -> list[str]:\n    \"\"\"Divides\
          \ the shards among the tasks that will featurise them.\"\"\"\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.steps import list_parts as step\n    from\
          \ hydrofleet_components.runtime import get, task\n\n    with task(\"featurise\"\
          ):\n        return step.list_parts(Job(**get(job)))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: list-parts
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: list-parts
    tasks:
      list-parts:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-list-parts
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
        taskInfo:
          name: list-parts
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
  outputDefinitions:
    parameters:
      Output:
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
