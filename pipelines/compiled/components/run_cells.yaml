# PIPELINE DEFINITION
# Name: run-cells
# Description: Trains and scores one worker's share of a study's runs.
# Inputs:
#    plan: system.Dataset
#    worker: str
# Outputs:
#    results: system.Dataset
components:
  comp-run-cells:
    executorLabel: exec-run-cells
    inputDefinitions:
      artifacts:
        plan:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        worker:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        results:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-run-cells:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - run_cells
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef run_cells(plan: Input[Dataset], worker: str, results: Output[Dataset])\
          \ -> None:\n    \"\"\"Trains and scores one worker's share of a study's\
          \ runs.\"\"\"\n    from hydrofleet.studies import cells as step\n    from\
          \ hydrofleet.studies.planning import Plan\n    from hydrofleet_components.runtime\
          \ import get, put, share_cores, task\n\n    with task(f\"worker {int(worker)\
          \ + 1}\"):\n        loaded_plan = Plan(**get(plan))\n        share_cores(loaded_plan.workers)\n\
          \        put(results, cells=list(step.run_cells(loaded_plan, int(worker))))\n\
          \n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: run-cells
root:
  dag:
    outputs:
      artifacts:
        results:
          artifactSelectors:
          - outputArtifactKey: results
            producerSubtask: run-cells
    tasks:
      run-cells:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-run-cells
        inputs:
          artifacts:
            plan:
              componentInputArtifact: plan
          parameters:
            worker:
              componentInputParameter: worker
        taskInfo:
          name: run-cells
  inputDefinitions:
    artifacts:
      plan:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      worker:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      results:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
