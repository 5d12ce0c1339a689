# PIPELINE DEFINITION
# Name: conclude-tuning
# Description: Links the search to the run of its best trial. Returns the outcome's entry.
# Inputs:
#    job: system.Dataset
#    outcome: str
# Outputs:
#    Output: str
components:
  comp-conclude-tuning:
    executorLabel: exec-conclude-tuning
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        outcome:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-conclude-tuning:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - conclude_tuning
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef conclude_tuning(job: Input[Dataset], outcome: str) -> str:\n\
          \    \"\"\"Links the search to the run of its best trial. Returns the outcome's\
          \ entry.\"\"\"\n    from hydrofleet.runs.job import Job\n    from hydrofleet.tuning\
          \ import search as step\n    from hydrofleet_components.runtime import get,\
          \ task\n\n    with task(\"tune\"):\n        return step.conclude_tuning(Job(**get(job)),\
          \ outcome)\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: conclude-tuning
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: conclude-tuning
    tasks:
      conclude-tuning:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-conclude-tuning
        inputs:
          artifacts:
            job:
              componentInputArtifact: job
          parameters:
            outcome:
              componentInputParameter: outcome
        taskInfo:
          name: conclude-tuning
  inputDefinitions:
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      outcome:
        parameterType: STRING
  outputDefinitions:
    parameters:
      Output:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
