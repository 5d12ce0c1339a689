# PIPELINE DEFINITION
# Name: open-search
# Description: Opens an Optuna study, or resumes it. Returns the numbers of its workers.
# Inputs:
#    features: system.Dataset
#    job: system.Dataset
#    workers: int
# Outputs:
#    Output: list
components:
  comp-open-search:
    executorLabel: exec-open-search
    inputDefinitions:
      artifacts:
        features:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        workers:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-open-search:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - open_search
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef open_search(\n    job: Input[Dataset],\n    features: Input[List[Dataset]],\
          \  # noqa: UP006\n    workers: int,\n) -> list[str]:\n    \"\"\"Opens an\
          \ Optuna study, or resumes it. Returns the numbers of its workers.\"\"\"\
          \n    from hydrofleet.runs.job import Job\n    from hydrofleet.tuning import\
          \ search as step\n    from hydrofleet_components.runtime import get, task\n\
          \n    with task(\"tune\"):\n        return step.open_search(Job(**get(job)),\
          \ workers)\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: open-search
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: open-search
    tasks:
      open-search:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-open-search
        inputs:
          artifacts:
            features:
              componentInputArtifact: features
            job:
              componentInputArtifact: job
          parameters:
            workers:
              componentInputParameter: workers
        taskInfo:
          name: open-search
  inputDefinitions:
    artifacts:
      features:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        isArtifactList: true
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      workers:
        parameterType: NUMBER_INTEGER
  outputDefinitions:
    parameters:
      Output:
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
