# Whoever starts a run acts as the pipelines' account, which may deploy. These policies let it apply
# only what `hydrofleet deploy` writes, so that it cannot get at a Secret or change our servers.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: hydrofleet-endpoints}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [serving.kserve.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [inferenceservices]
  matchConditions:
    - name: pipeline
      expression: request.userInfo.username == "system:serviceaccount:kubeflow:hydrofleet-pipeline"
  variables:
    - {name: predictor, expression: object.spec.predictor}
    - {name: model, expression: object.spec.predictor.model}
    - {name: name, expression: object.metadata.name}
    - {name: old, expression: "oldObject == null ? dyn({}) : dyn(oldObject.metadata)"}
  validations:
    - message: An endpoint has only its own USV's name, and gets no label or annotation but deploy's.
      expression: >-
        [object.metadata.labels, variables.predictor.labels].all(labels,
          variables.name == "hydrofleet-" + labels["hydrofleet.io/usv"])
        && variables.predictor.labels.all(key, key.startsWith("hydrofleet.io/"))
        && object.metadata.labels.all(key, key.startsWith("hydrofleet.io/")
          || variables.old.?labels[?key] == optional.of(object.metadata.labels[key]))
        && object.metadata.annotations.all(key, key in [
            "serving.kserve.io/deploymentMode", "serving.kserve.io/autoscalerClass",
            "storage.kserve.io/readonly", "modelFormat"]
          || variables.old.?annotations[?key] == optional.of(object.metadata.annotations[key]))
    - message: An endpoint runs only the hydrofleet runtime, with no image or command of its own.
      expression: >-
        object.spec.all(key, key == "predictor")
        && variables.predictor.all(key, key in [
          "minReplicas", "maxReplicas", "deploymentStrategy", "nodeSelector", "tolerations", "labels",
          "serviceAccountName", "automountServiceAccountToken", "securityContext", "volumes", "model"])
        && variables.predictor.serviceAccountName == "hydrofleet-usv"
        && variables.model.all(key, key in [
          "name", "modelFormat", "runtime", "resources", "storageUri", "args", "env", "volumeMounts"])
        && variables.model.runtime == "hydrofleet"
        && variables.model.args.all(argument, !argument.contains("$(") && (
          argument.matches("^--((model|pull)=s3://|(listen|usv)=)")
          || argument in ["--fleet=/etc/hydrofleet/fleet/fleet.yaml", "--key=/etc/hydrofleet/key/usv.key"]))
    - message: An endpoint gets only its own USV's Secret and volume, where deploy puts them.
      expression: >-
        variables.model.storageUri == "pvc://" + variables.name
        && variables.model.env.all(variable,
          variable.name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HYDROFLEET_TOKEN"]
          && variable.?valueFrom.?secretKeyRef.orValue({}) == {"name": variables.name, "key": variable.name})
        && variables.predictor.volumes.all(volume, size(volume) == 2 && (
          volume.name == "key" && volume.?secret.?secretName.orValue("") == variables.name
          || volume.name == "fleet" && has(volume.configMap)
          || volume.name == "tmp" && has(volume.emptyDir)))
        && variables.model.volumeMounts.all(mount, size(mount) == 2
          && mount.mountPath == (mount.name == "tmp" ? "/tmp" : "/etc/hydrofleet/" + mount.name))
    - message: A pipeline cannot move an endpoint, with its Secret, to another node. Deploy by hand.
      expression: >-
        (oldObject == null || oldObject.spec.predictor.nodeSelector == variables.predictor.nodeSelector)
        && !has(object.metadata.ownerReferences)
    - message: Only a USV's own endpoint may tolerate the taint of its boat.
      expression: >-
        variables.predictor.nodeSelector == {"hydrofleet.io/usv": object.metadata.labels["hydrofleet.io/usv"]}
        || variables.predictor.tolerations.all(item, item.?key.orValue("").startsWith("node.kubernetes.io/"))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: hydrofleet-endpoint-parts}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps, persistentvolumeclaims, services]
  matchConditions:
    - name: pipeline
      expression: request.userInfo.username == "system:serviceaccount:kubeflow:hydrofleet-pipeline"
  variables:
    - {name: spec, expression: "dyn(object).spec"}
  validations:
    - message: A pipeline changes only the USVs' objects, and cannot have them garbage-collected.
      expression: object.metadata.name.startsWith("hydrofleet-") && !has(object.metadata.ownerReferences)
    - message: A USV's volume starts empty.
      expression: >-
        request.kind.kind != "PersistentVolumeClaim"
        || !has(variables.spec.dataSource) && !has(variables.spec.dataSourceRef)
    - message: A pipeline's Service leads only to the link of the USV that it is named after.
      expression: >-
        request.kind.kind != "Service"
        || variables.spec.type in ["ClusterIP", "NodePort"] && !has(variables.spec.externalIPs)
        && object.metadata.name == "hydrofleet-" + variables.spec.selector["hydrofleet.io/usv"] + "-link"
        && variables.spec.ports.all(port, port.protocol == "UDP")
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: hydrofleet-endpoints}
spec:
  policyName: hydrofleet-endpoints
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: hydrofleet-endpoint-parts}
spec:
  policyName: hydrofleet-endpoint-parts
  validationActions: [Deny]
