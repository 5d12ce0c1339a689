# PIPELINE DEFINITION
# Name: plan-study
# Description: Lists a study's runs. Returns the numbers of the workers that share them.
# Inputs:
#    data: str
#    fleet: str
#    kfp_run: str
#    name: str
#    only: list
#    overrides: list
#    recipe: str
#    seeds: int
#    sonar: str
#    usvs: int
#    workers: int
# Outputs:
#    Output: list
#    mlflow_link: system.Markdown
#    plan: system.Dataset
components:
  comp-plan-study:
    executorLabel: exec-plan-study
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        fleet:
          parameterType: STRING
        kfp_run:
          parameterType: STRING
        name:
          parameterType: STRING
        only:
          parameterType: LIST
        overrides:
          parameterType: LIST
        recipe:
          parameterType: STRING
        seeds:
          parameterType: NUMBER_INTEGER
        sonar:
          parameterType: STRING
        usvs:
          parameterType: NUMBER_INTEGER
        workers:
          parameterType: NUMBER_INTEGER
    outputDefinitions:
      artifacts:
        mlflow_link:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
        plan:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: LIST
deploymentSpec:
  executors:
    exec-plan-study:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan_study
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan_study(\n    name: str,\n    data: str,\n    sonar: str,\n\
          \    recipe: str,\n    overrides: list[str],\n    usvs: int,\n    seeds:\
          \ int,\n    only: list[str],\n    workers: int,\n    fleet: str,\n    kfp_run:\
          \ str,\n    plan: Output[Dataset],\n    mlflow_link: Output[Markdown],\n\
          ) -> list[str]:\n    \"\"\"Lists a study's runs. Returns the numbers of\
          \ the workers that share them.\"\"\"\n    from hydrofleet.runs.request import\
          \ Request\n    from hydrofleet.studies.planning import plan_study as step\n\
          \    from hydrofleet_components.hints import without_hint, without_hints\n\
          \    from hydrofleet_components.runtime import link_runs, put, task\n\n\
          \    with task(\"plan\"):\n        request = Request.of(without_hints(locals()))\n\
          \        new_plan = step(name, request, seeds=seeds, only=without_hint(only),\
          \ workers=workers)\n        put(plan, **new_plan.model_dump())\n       \
          \ link_runs(new_plan.run, kfp_run, plan, mlflow_link)\n        return [str(number)\
          \ for number in range(new_plan.workers)]\n\n"
        image: hydrofleet-components:0.1.0
pipelineInfo:
  name: plan-study
root:
  dag:
    outputs:
      artifacts:
        mlflow_link:
          artifactSelectors:
          - outputArtifactKey: mlflow_link
            producerSubtask: plan-study
        plan:
          artifactSelectors:
          - outputArtifactKey: plan
            producerSubtask: plan-study
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: plan-study
    tasks:
      plan-study:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-plan-study
        inputs:
          parameters:
            data:
              componentInputParameter: data
            fleet:
              componentInputParameter: fleet
            kfp_run:
              componentInputParameter: kfp_run
            name:
              componentInputParameter: name
            only:
              componentInputParameter: only
            overrides:
              componentInputParameter: overrides
            recipe:
              componentInputParameter: recipe
            seeds:
              componentInputParameter: seeds
            sonar:
              componentInputParameter: sonar
            usvs:
              componentInputParameter: usvs
            workers:
              componentInputParameter: workers
        taskInfo:
          name: plan-study
  inputDefinitions:
    parameters:
      data:
        parameterType: STRING
      fleet:
        parameterType: STRING
      kfp_run:
        parameterType: STRING
      name:
        parameterType: STRING
      only:
        parameterType: LIST
      overrides:
        parameterType: LIST
      recipe:
        parameterType: STRING
      seeds:
        parameterType: NUMBER_INTEGER
      sonar:
        parameterType: STRING
      usvs:
        parameterType: NUMBER_INTEGER
      workers:
        parameterType: NUMBER_INTEGER
  outputDefinitions:
    artifacts:
      mlflow_link:
        artifactType:
          schemaTitle: system.Markdown
          schemaVersion: 0.0.1
      plan:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      Output:
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
