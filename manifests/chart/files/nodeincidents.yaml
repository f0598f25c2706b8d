apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeincidents.gangway.dev
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Cluster
  names:
    kind: NodeIncident
    listKind: NodeIncidentList
    plural: nodeincidents
    singular: nodeincident
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Node, type: string, jsonPath: .spec.node}
        - {name: Cause, type: string, jsonPath: .spec.cause}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .spec.message}
      schema:
        openAPIV3Schema:
          type: object
          description: Something that went wrong on a node. Gangway uses the node last for a time, or until this is deleted.
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [node, cause]
              properties:
                node: {description: The node's name., type: string, minLength: 1, maxLength: 253}
                cause: {description: "One word, such as Dead.", type: string, pattern: "^[A-Za-z][A-Za-z0-9]{0,62}$"}
                time: {description: When it was last so. By default when this was made., type: string, format: date-time}
                message: {description: The evidence., type: string, maxLength: 1024}
