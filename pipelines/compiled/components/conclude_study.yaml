# PIPELINE DEFINITION
# Name: conclude-study
# Description: Writes a study's table and plot. Returns the outcome's entry.
# Inputs:
#    plan: system.Dataset
#    results: system.Dataset
# Outputs:
#    Output: str
components:
  comp-conclude-study:
    executorLabel: exec-conclude-study
    inputDefinitions:
      artifacts:
        plan:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        results:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-conclude-study:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - conclude_study
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef conclude_study(plan: Input[Dataset], results: Input[List[Dataset]])\
          \ -> str:  # noqa: UP006\n    \"\"\"Writes a study's table and plot. Returns\
          \ the outcome's entry.\"\"\"\n    from hydrofleet.studies import planning\
          \ as step\n    from hydrofleet_components.runtime import get, task\n\n \
          \   with task(\"tabulate\"):\n        cells = [cell for result in results\
          \ for cell in get(result)[\"cells\"]]\n        return step.conclude_study(step.Plan(**get(plan)),\
          \ cells)\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: conclude-study
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: conclude-study
    tasks:
      conclude-study:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-conclude-study
        inputs:
          artifacts:
            plan:
              componentInputArtifact: plan
            results:
              componentInputArtifact: results
        taskInfo:
          name: conclude-study
  inputDefinitions:
    artifacts:
      plan:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      results:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        isArtifactList: true
  outputDefinitions:
    parameters:
      Output:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
