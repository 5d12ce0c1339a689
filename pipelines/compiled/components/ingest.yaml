# PIPELINE DEFINITION
# Name: ingest
# Description: Cuts the recordings into clips and splits them. Returns the USVs' names.
# Inputs:
#    data: str
#    fleet: str
#    kfp_run: str
#    overrides: list
#    recipe: str
#    sonar: str
#    usvs: int
# Outputs:
#    Output: list
#    job: system.Dataset
#    mlflow_link: system.Markdown
components:
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        fleet:
          parameterType: STRING
        kfp_run:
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
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        mlflow_link:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-ingest:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - ingest
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef ingest(\n    data: str,\n    fleet: str,\n    sonar: str,\n \
          \   recipe: str,\n    overrides: list[str],\n    usvs: int,\n    kfp_run:\
          \ str,\n    job: Output[Dataset],\n    mlflow_link: Output[Markdown],\n\
          ) -> list[str]:\n    \"\"\"Cuts the recordings into clips and splits them.\
          \ Returns the USVs' names.\"\"\"\n    from hydrofleet.runs.request import\
          \ Request\n    from hydrofleet.steps import ingest as step\n    from hydrofleet_components.hints\
          \ import without_hints\n    from hydrofleet_components.runtime import link_runs,\
          \ put, task\n\n    with task(\"ingest\"):\n        new_job = step.ingest(Request.of(without_hints(locals())))\n\
          \        put(job, **new_job.model_dump())\n        link_runs(new_job.run,\
          \ kfp_run, job, mlflow_link)\n        return new_job.data.usvs\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: ingest
root:
  dag:
    outputs:
      artifacts:
        job:
          artifactSelectors:
          - outputArtifactKey: job
            producerSubtask: ingest
        mlflow_link:
          artifactSelectors:
          - outputArtifactKey: mlflow_link
            producerSubtask: ingest
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: ingest
    tasks:
      ingest:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-ingest
        inputs:
          parameters:
            data:
              componentInputParameter: data
            fleet:
              componentInputParameter: fleet
            kfp_run:
              componentInputParameter: kfp_run
            overrides:
              componentInputParameter: overrides
            recipe:
              componentInputParameter: recipe
            sonar:
              componentInputParameter: sonar
            usvs:
              componentInputParameter: usvs
        taskInfo:
          name: ingest
  inputDefinitions:
    parameters:
      data:
        parameterType: STRING
      fleet:
        parameterType: STRING
      kfp_run:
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
    artifacts:
      job:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      mlflow_link:
        artifactType:
          schemaTitle: system.Markdown
          schemaVersion: 0.0.1
    parameters:
      Output:
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
