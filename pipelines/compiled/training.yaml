# PIPELINE DEFINITION
# Name: hydrofleet-training
# Description: Trains, fuses, scores and registers a model for every USV.
# Inputs:
#    data: str [Default: 's3://recordings']
#    fleet: str [Default: 'none (or s3://BUCKET/fleet.yaml, which lists the USVs)']
#    overrides: list [Default: ['none (or settings to change, such as train.epochs=20)']]
#    recipe: str [Default: 'default']
#    sonar: str [Default: 'none (or s3://BUCKET/FOLDER of sonar images to pre-train on)']
#    usvs: int [Default: 1.0]
# Outputs:
#    Output: str
components:
  comp-evaluate:
    executorLabel: exec-evaluate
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
    outputDefinitions:
      artifacts:
        confusion:
          artifactType:
            schemaTitle: system.ClassificationMetrics
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
        scores:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
  comp-featurise:
    executorLabel: exec-featurise
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        part:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        features:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-for-loop-1:
    dag:
      outputs:
        artifacts:
          pipelinechannel--featurise-features:
            artifactSelectors:
            - outputArtifactKey: features
              producerSubtask: featurise
      tasks:
        featurise:
          cachingOptions: {}
          componentRef:
            name: comp-featurise
          inputs:
            artifacts:
              job:
                componentInputArtifact: pipelinechannel--ingest-job
            parameters:
              part:
                componentInputParameter: pipelinechannel--list-parts-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 3
          taskInfo:
            name: featurise
    inputDefinitions:
      artifacts:
        pipelinechannel--ingest-job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--list-parts-Output:
          parameterType: LIST
        pipelinechannel--list-parts-Output-loop-item:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        pipelinechannel--featurise-features:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
  comp-for-loop-2:
    dag:
      outputs:
        artifacts:
          pipelinechannel--train-usv-network:
            artifactSelectors:
            - outputArtifactKey: network
              producerSubtask: train-usv
      tasks:
        train-usv:
          cachingOptions: {}
          componentRef:
            name: comp-train-usv
          inputs:
            artifacts:
              job:
                componentInputArtifact: pipelinechannel--ingest-job
              start:
                componentInputArtifact: pipelinechannel--train-shared-shared
            parameters:
              usv:
                componentInputParameter: pipelinechannel--ingest-Output-loop-item
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 3
          taskInfo:
            name: train-usv
    inputDefinitions:
      artifacts:
        pipelinechannel--ingest-job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--train-shared-shared:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--ingest-Output:
          parameterType: LIST
        pipelinechannel--ingest-Output-loop-item:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        pipelinechannel--train-usv-network:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
  comp-fuse:
    executorLabel: exec-fuse
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        networks:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isArtifactList: true
    outputDefinitions:
      artifacts:
        bundle:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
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
  comp-pretrain:
    executorLabel: exec-pretrain
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        backbone:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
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
  comp-train-shared:
    executorLabel: exec-train-shared
    inputDefinitions:
      artifacts:
        backbone:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        features:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isArtifactList: true
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
    outputDefinitions:
      artifacts:
        shared:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-train-usv:
    executorLabel: exec-train-usv
    inputDefinitions:
      artifacts:
        job:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        start:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        usv:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        network:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(\n    job: Input[Dataset],\n    bundle: Input[Model],\n\
          \    scores: Output[Metrics],\n    confusion: Output[ClassificationMetrics],\n\
          \    report: Output[HTML],\n) -> None:\n    \"\"\"Scores each USV and the\
          \ fleet on held-out groups.\"\"\"\n    import shutil\n\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.runs.mlflow_metrics import headline_metrics\n\
          \    from hydrofleet.steps import evaluate as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"evaluate\"):\n        loaded_job\
          \ = Job(**get(job))\n        evaluation = step.evaluate(loaded_job, get(bundle)[\"\
          entry\"])\n        put(scores, **evaluation)\n        for name, value in\
          \ headline_metrics(evaluation).items():\n            scores.log_metric(name,\
          \ value)\n        confusion.log_confusion_matrix(\n            evaluation[\"\
          classes\"], evaluation[\"test\"][\"fleet\"][\"confusion\"]\n        )\n\
          \        shutil.copyfile(loaded_job.report, report.path)\n\n"
        image: hydrofleet-components:0.1.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
    exec-featurise:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - featurise
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef featurise(job: Input[Dataset], part: str, features: Output[Dataset])\
          \ -> None:\n    \"\"\"Computes the features that the cache lacks, for one\
          \ part of the shards, such as 2/8.\"\"\"\n    from hydrofleet.runs.job import\
          \ Job\n    from hydrofleet.steps import featurise as step\n    from hydrofleet_components.runtime\
          \ import get, put, share_cores, task\n\n    with task(\"featurise\"):\n\
          \        number, parts = map(int, part.split(\"/\"))\n        share_cores(parts)\n\
          \        put(features, entry=step.featurise(Job(**get(job)), number, parts))\n\
          \n"
        image: hydrofleet-components:0.1.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
    exec-fuse:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - fuse
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef fuse(job: Input[Dataset], networks: Input[List[Model]], bundle:\
          \ Output[Model]) -> None:  # noqa: UP006\n    \"\"\"Fits the fleet's fusion\
          \ head and packs it with the networks.\"\"\"\n    from hydrofleet.runs.job\
          \ import Job\n    from hydrofleet.steps import fuse as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"fuse\"):\n        trained = {network[\"\
          usv\"]: network[\"entry\"] for network in map(get, networks)}\n        put(bundle,\
          \ entry=step.fuse(Job(**get(job)), trained))\n\n"
        image: hydrofleet-components:0.1.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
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
        resources:
          cpuRequest: 0.25
          memoryLimit: 4.0
          memoryRequest: 2.0
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4G
          resourceMemoryRequest: 2G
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
        resources:
          cpuRequest: 0.25
          memoryLimit: 4.0
          memoryRequest: 2.0
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4G
          resourceMemoryRequest: 2G
    exec-pretrain:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - pretrain
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef pretrain(job: Input[Dataset], backbone: Output[Model]) -> None:\n\
          \    \"\"\"Gets the backbone's starting weights, and pre-trains it on any\
          \ sonar images.\"\"\"\n    from hydrofleet.runs.job import Job\n    from\
          \ hydrofleet.steps import pretrain as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"pretrain\"):\n        put(backbone,\
          \ entry=step.pretrain(Job(**get(job))))\n\n"
        image: hydrofleet-components:0.1.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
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
        resources:
          cpuRequest: 0.25
          memoryLimit: 4.0
          memoryRequest: 2.0
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4G
          resourceMemoryRequest: 2G
    exec-train-shared:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_shared
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train_shared(\n    job: Input[Dataset],\n    features: Input[List[Dataset]],\
          \  # noqa: UP006\n    backbone: Input[Model],\n    shared: Output[Model],\n\
          ) -> None:\n    \"\"\"Trains the network that the USVs share, unless each\
          \ is to train its own.\"\"\"\n    from hydrofleet.runs.job import Job\n\
          \    from hydrofleet.steps import train as step\n    from hydrofleet_components.runtime\
          \ import get, put, task\n\n    with task(\"train\"):\n        put(shared,\
          \ entry=step.train_shared(Job(**get(job)), get(backbone)[\"entry\"]))\n\n"
        image: hydrofleet-components:0.1.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
    exec-train-usv:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train_usv
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train_usv(job: Input[Dataset], start: Input[Model], usv: str,\
          \ network: Output[Model]) -> None:\n    \"\"\"Trains one USV's network.\"\
          \"\"\n    from hydrofleet.runs.job import Job\n    from hydrofleet.steps\
          \ import train as step\n    from hydrofleet_components.runtime import get,\
          \ put, share_cores, task\n\n    with task(f\"train {usv}\"):\n        loaded_job\
          \ = Job(**get(job))\n        share_cores(len(loaded_job.data.usvs))\n  \
          \      put(network, usv=usv, entry=step.train_usv(loaded_job, get(start)[\"\
          entry\"], usv))\n\n"
        image: hydrofleet-components:0.1.0
        resources:
          cpuRequest: 0.5
          memoryLimit: 12.0
          memoryRequest: 6.0
          resourceCpuRequest: 500m
          resourceMemoryLimit: 12G
          resourceMemoryRequest: 6G
pipelineInfo:
  description: Trains, fuses, scores and registers a model for every USV.
  name: hydrofleet-training
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: promote
    tasks:
      evaluate:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate
        dependentTasks:
        - fuse
        - ingest
        inputs:
          artifacts:
            bundle:
              taskOutputArtifact:
                outputArtifactKey: bundle
                producerTask: fuse
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: evaluate
      for-loop-1:
        componentRef:
          name: comp-for-loop-1
        dependentTasks:
        - ingest
        - list-parts
        inputs:
          artifacts:
            pipelinechannel--ingest-job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
          parameters:
            pipelinechannel--list-parts-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: list-parts
        parameterIterator:
          itemInput: pipelinechannel--list-parts-Output-loop-item
          items:
            inputParameter: pipelinechannel--list-parts-Output
        taskInfo:
          name: each part
      for-loop-2:
        componentRef:
          name: comp-for-loop-2
        dependentTasks:
        - ingest
        - train-shared
        inputs:
          artifacts:
            pipelinechannel--ingest-job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
            pipelinechannel--train-shared-shared:
              taskOutputArtifact:
                outputArtifactKey: shared
                producerTask: train-shared
          parameters:
            pipelinechannel--ingest-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: ingest
        parameterIterator:
          itemInput: pipelinechannel--ingest-Output-loop-item
          items:
            inputParameter: pipelinechannel--ingest-Output
        taskInfo:
          name: each USV
      fuse:
        cachingOptions: {}
        componentRef:
          name: comp-fuse
        dependentTasks:
        - for-loop-2
        - ingest
        inputs:
          artifacts:
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
            networks:
              taskOutputArtifact:
                outputArtifactKey: pipelinechannel--train-usv-network
                producerTask: for-loop-2
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: fuse
      ingest:
        cachingOptions: {}
        componentRef:
          name: comp-ingest
        inputs:
          parameters:
            data:
              componentInputParameter: data
            fleet:
              componentInputParameter: fleet
            kfp_run:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            overrides:
              componentInputParameter: overrides
            recipe:
              componentInputParameter: recipe
            sonar:
              componentInputParameter: sonar
            usvs:
              componentInputParameter: usvs
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: ingest
      list-parts:
        cachingOptions: {}
        componentRef:
          name: comp-list-parts
        dependentTasks:
        - ingest
        inputs:
          artifacts:
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: list-parts
      pretrain:
        cachingOptions: {}
        componentRef:
          name: comp-pretrain
        dependentTasks:
        - ingest
        inputs:
          artifacts:
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: pretrain
      promote:
        cachingOptions: {}
        componentRef:
          name: comp-promote
        dependentTasks:
        - evaluate
        - fuse
        - ingest
        inputs:
          artifacts:
            bundle:
              taskOutputArtifact:
                outputArtifactKey: bundle
                producerTask: fuse
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
            scores:
              taskOutputArtifact:
                outputArtifactKey: scores
                producerTask: evaluate
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: promote
      train-shared:
        cachingOptions: {}
        componentRef:
          name: comp-train-shared
        dependentTasks:
        - for-loop-1
        - ingest
        - pretrain
        inputs:
          artifacts:
            backbone:
              taskOutputArtifact:
                outputArtifactKey: backbone
                producerTask: pretrain
            features:
              taskOutputArtifact:
                outputArtifactKey: pipelinechannel--featurise-features
                producerTask: for-loop-1
            job:
              taskOutputArtifact:
                outputArtifactKey: job
                producerTask: ingest
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 3
        taskInfo:
          name: train-shared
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
      overrides:
        defaultValue:
        - none (or settings to change, such as train.epochs=20)
        description: Settings to change, such as ["train.epochs=20"].
        isOptional: true
        parameterType: LIST
      recipe:
        defaultValue: default
        description: quick, default, paper, or the s3:// address of a YAML file.
        isOptional: true
        parameterType: STRING
      sonar:
        defaultValue: none (or s3://BUCKET/FOLDER of sonar images to pre-train on)
        description: Sonar images to pre-train on, in class folders or in Pascal VOC
          form. May be empty.
        isOptional: true
        parameterType: STRING
      usvs:
        defaultValue: 1.0
        description: The size of the fleet, where neither the data nor a fleet file
          names the USVs.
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
        exec-evaluate:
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
        exec-featurise:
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
        exec-fuse:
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
        exec-ingest:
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
        exec-list-parts:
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
        exec-pretrain:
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
        exec-promote:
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
        exec-train-shared:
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
        exec-train-usv:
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
