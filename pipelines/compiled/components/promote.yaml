# PIPELINE DEFINITION
# Name: promote
# Description: Registers the bundle, as the champion if it passed the gate. Returns the outcome's entry.
# Inputs:
#    bundle: system.Model
#    job: system.Dataset
#    scores: system.Metrics
# Outputs:
#    Output: str
components:
  comp-promote:
    executorLabel: exec-promote
    inputDefinitions:
      artifacts:
        bundle:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        scores:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-promote:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - promote
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef promote(job: Input[Dataset], bundle: Input[Model], scores: Input[Metrics])\
          \ -> str:\n    \"\"\"Registers the bundle, as the champion if it passed\
          \ the gate. Returns the outcome's entry.\"\"\"\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.steps import promote as step\n    from\
          \ hydrofleet_components.runtime import get, task\n\n    with task(\"promote\"\
          ):\n        return step.promote(Job(**get(job)), get(bundle)[\"entry\"],\
          \ get(scores))\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: promote
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: promote
    tasks:
      promote:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-promote
        inputs:
          artifacts:
            bundle:
              componentInputArtifact: bundle
            job:
              componentInputArtifact: job
            scores:
              componentInputArtifact: scores
        taskInfo:
          name: promote
  inputDefinitions:
    artifacts:
      bundle:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      scores:
        artifactType:
          schemaTitle: system.Metrics
          schemaVersion: 0.0.1
  outputDefinitions:
    parameters:
      Output:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
