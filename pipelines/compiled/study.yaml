# PIPELINE DEFINITION
# Name: hydrofleet-study
# Description: Trains and scores every run of a study, and registers none.
# Inputs:
#    data: str [Default: 's3://recordings']
#    fleet: str [Default: 'none (or s3://BUCKET/fleet.yaml, which lists the USVs)']
#    name: str [Default: 'folds']
#    only: list [Default: ['the whole grid (or a part, such as model=dart,resnet)']]
#    overrides: list [Default: ['none (or settings to change, such as train.epochs=20)']]
#    recipe: str [Default: 'the study's own (or quick, default or paper)']
#    seeds: int [Default: 3.0]
#    sonar: str [Default: 'none (or s3://BUCKET/FOLDER of sonar images to pre-train on)']
#    usvs: int [Default: 0.0]
#    workers: int [Default: 2.0]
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
  comp-for-loop-1:
    dag:
      outputs:
        artifacts:
          pipelinechannel--run-cells-results:
            artifactSelectors:
            - outputArtifactKey: results
              producerSubtask: run-cells
      tasks:
        run-cells:
          cachingOptions: {}
          componentRef:
            name: comp-run-cells
          inputs:
            artifacts:
              plan:
                componentInputArtifact: pipelinechannel--plan-study-plan
            parameters:
              worker:
                componentInputParameter: pipelinechannel--plan-study-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 3
          taskInfo:
            name: run-cells
    inputDefinitions:
      artifacts:
        pipelinechannel--plan-study-plan:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--plan-study-Output:
          parameterType: LIST
        pipelinechannel--plan-study-Output-loop-item:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        pipelinechannel--run-cells-results:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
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
        resources:
          cpuRequest: 0.25
          memoryLimit: 4.0
          memoryRequest: 2.0
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4G
          resourceMemoryRequest: 2G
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
        resources:
          cpuRequest: 0.25
          memoryLimit: 4.0
          memoryRequest: 2.0
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4G
          resourceMemoryRequest: 2G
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
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
pipelineInfo:
  description: Trains and scores every run of a study, and registers none.
  name: hydrofleet-study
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
        cachingOptions: {}
        componentRef:
          name: comp-conclude-study
        dependentTasks:
        - for-loop-1
        - plan-study
        inputs:
          artifacts:
            plan:
              taskOutputArtifact:
                outputArtifactKey: plan
                producerTask: plan-study
            results:
              taskOutputArtifact:
                outputArtifactKey: pipelinechannel--run-cells-results
                producerTask: for-loop-1
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: conclude-study
      for-loop-1:
        componentRef:
          name: comp-for-loop-1
        dependentTasks:
        - plan-study
        inputs:
          artifacts:
            pipelinechannel--plan-study-plan:
              taskOutputArtifact:
                outputArtifactKey: plan
                producerTask: plan-study
          parameters:
            pipelinechannel--plan-study-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: plan-study
        parameterIterator:
          itemInput: pipelinechannel--plan-study-Output-loop-item
          items:
            inputParameter: pipelinechannel--plan-study-Output
        taskInfo:
          name: each worker
      plan-study:
        cachingOptions: {}
        componentRef:
          name: comp-plan-study
        inputs:
          parameters:
            data:
              componentInputParameter: data
            fleet:
              componentInputParameter: fleet
            kfp_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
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
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: plan-study
  inputDefinitions:
    parameters:
      data:
        defaultValue: s3://recordings
        description: An s3:// prefix of class folders, or a manifest or a fleet file
          there.
        isOptional: true
        parameterType: STRING
      fleet:
        defaultValue: none (or s3://BUCKET/fleet.yaml, which lists the USVs)
        description: The s3:// address of the fleet file, which names the USVs. May
          be empty.
        isOptional: true
        parameterType: STRING
      name:
        defaultValue: folds
        description: pretraining, labels, features, modules, noise, losses, cost,
          fusion, leakage, folds.
        isOptional: true
        parameterType: STRING
      only:
        defaultValue:
        - the whole grid (or a part, such as model=dart,resnet)
        description: Parts of the grid to keep, such as ["model=dart,resnet"].
        isOptional: true
        parameterType: LIST
      overrides:
        defaultValue:
        - none (or settings to change, such as train.epochs=20)
        description: Settings to change, such as ["train.epochs=20"].
        isOptional: true
        parameterType: LIST
      recipe:
        defaultValue: the study's own (or quick, default or paper)
        description: quick, default, paper, or the s3:// address of a YAML file. If
          empty, default for leakage and folds, and else paper.
        isOptional: true
        parameterType: STRING
      seeds:
        defaultValue: 3.0
        description: How many times each run is repeated.
        isOptional: true
        parameterType: NUMBER_INTEGER
      sonar:
        defaultValue: none (or s3://BUCKET/FOLDER of sonar images to pre-train on)
        description: Sonar images to pre-train on, in class folders or in Pascal VOC
          form. May be empty.
        isOptional: true
        parameterType: STRING
      usvs:
        defaultValue: 0.0
        description: The size of the fleet, where neither the data nor a fleet file
          names the USVs. If 0, three for fusion, and else one.
        isOptional: true
        parameterType: NUMBER_INTEGER
      workers:
        defaultValue: 2.0
        description: Tasks that share the work.
        isOptional: true
        parameterType: NUMBER_INTEGER
  outputDefinitions:
    parameters:
      Output:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-conclude-study:
          configMapAsEnv:
          - configMapName: hydrofleet
            configMapNameParameter:
              runtimeValue:
                constant: hydrofleet
            keyToEnv:
            - configMapKey: HYDROFLEET_PROJECT
              envVar: HYDROFLEET_PROJECT
            - configMapKey: HYDROFLEET_STORE
              envVar: HYDROFLEET_STORE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: HYDROFLEET_KFP_UI
              envVar: HYDROFLEET_KFP_UI
            - configMapKey: HYDROFLEET_MLFLOW_UI
              envVar: HYDROFLEET_MLFLOW_UI
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_EC2_METADATA_DISABLED
              envVar: AWS_EC2_METADATA_DISABLED
            optional: true
          configMapAsVolume:
          - configMapName: s3-certificate
            configMapNameParameter:
              runtimeValue:
                constant: s3-certificate
            mountPath: /etc/s3-certificate
            optional: true
          emptyDirMounts:
          - mountPath: /work
            volumeName: home
          podMetadata:
            labels:
              app.kubernetes.io/name: hydrofleet-pipeline
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: HYDROFLEET_TUNING_DATABASE
              secretKey: HYDROFLEET_TUNING_DATABASE
            optional: false
            secretName: hydrofleet
            secretNameParameter:
              runtimeValue:
                constant: hydrofleet
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: hydrofleet.pipeline
            secretNameParameter:
              runtimeValue:
                constant: hydrofleet.pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-plan-study:
          configMapAsEnv:
          - configMapName: hydrofleet
            configMapNameParameter:
              runtimeValue:
                constant: hydrofleet
            keyToEnv:
            - configMapKey: HYDROFLEET_PROJECT
              envVar: HYDROFLEET_PROJECT
            - configMapKey: HYDROFLEET_STORE
              envVar: HYDROFLEET_STORE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: HYDROFLEET_KFP_UI
              envVar: HYDROFLEET_KFP_UI
            - configMapKey: HYDROFLEET_MLFLOW_UI
              envVar: HYDROFLEET_MLFLOW_UI
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_EC2_METADATA_DISABLED
              envVar: AWS_EC2_METADATA_DISABLED
            optional: true
          configMapAsVolume:
          - configMapName: s3-certificate
            configMapNameParameter:
              runtimeValue:
                constant: s3-certificate
            mountPath: /etc/s3-certificate
            optional: true
          emptyDirMounts:
          - mountPath: /work
            volumeName: home
          podMetadata:
            labels:
              app.kubernetes.io/name: hydrofleet-pipeline
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: HYDROFLEET_TUNING_DATABASE
              secretKey: HYDROFLEET_TUNING_DATABASE
            optional: false
            secretName: hydrofleet
            secretNameParameter:
              runtimeValue:
                constant: hydrofleet
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: hydrofleet.pipeline
            secretNameParameter:
              runtimeValue:
                constant: hydrofleet.pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
        exec-run-cells:
          configMapAsEnv:
          - configMapName: hydrofleet
            configMapNameParameter:
              runtimeValue:
                constant: hydrofleet
            keyToEnv:
            - configMapKey: HYDROFLEET_PROJECT
              envVar: HYDROFLEET_PROJECT
            - configMapKey: HYDROFLEET_STORE
              envVar: HYDROFLEET_STORE
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: MLFLOW_TRACKING_URI
            - configMapKey: HYDROFLEET_KFP_UI
              envVar: HYDROFLEET_KFP_UI
            - configMapKey: HYDROFLEET_MLFLOW_UI
              envVar: HYDROFLEET_MLFLOW_UI
            - configMapKey: AWS_DEFAULT_REGION
              envVar: AWS_DEFAULT_REGION
            - configMapKey: AWS_ENDPOINT_URL
              envVar: AWS_ENDPOINT_URL
            - configMapKey: AWS_CA_BUNDLE
              envVar: AWS_CA_BUNDLE
            - configMapKey: AWS_EC2_METADATA_DISABLED
              envVar: AWS_EC2_METADATA_DISABLED
            optional: true
          configMapAsVolume:
          - configMapName: s3-certificate
            configMapNameParameter:
              runtimeValue:
                constant: s3-certificate
            mountPath: /etc/s3-certificate
            optional: true
          emptyDirMounts:
          - mountPath: /work
            volumeName: home
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 6G
            volumeName: shm
          podMetadata:
            labels:
              app.kubernetes.io/name: hydrofleet-pipeline
          secretAsEnv:
          - keyToEnv:
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: HYDROFLEET_TUNING_DATABASE
              secretKey: HYDROFLEET_TUNING_DATABASE
            optional: false
            secretName: hydrofleet
            secretNameParameter:
              runtimeValue:
                constant: hydrofleet
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            optional: true
            secretName: hydrofleet.pipeline
            secretNameParameter:
              runtimeValue:
                constant: hydrofleet.pipeline
          securityContext:
            runAsGroup: '10001'
            runAsNonRoot: true
            runAsUser: '10001'
