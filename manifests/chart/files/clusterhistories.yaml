apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterhistories.gangway.dev
  annotations:
    # Deleting a CRD deletes every object of its kind, and these cannot be made again.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Cluster
  names:
    kind: ClusterHistory
    listKind: ClusterHistoryList
    plural: clusterhistories
    singular: clusterhistory
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Format, type: integer, jsonPath: .spec.formatVersion}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: The daily totals of the namespace of this name, which outlast it. Only Gangway writes it.
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [formatVersion]
              properties:
                formatVersion: {type: integer, minimum: 1}
                totals:
                  description: Device seconds by UTC day. Times are seconds since the epoch.
                  type: object
                  properties:
                    since: {description: When recording began., type: number}
                    through: {description: All use until then is counted., type: number}
                    series:
                      type: array
                      items:
                        type: object
                        required: [team, resource, firstDay, seconds]
                        properties:
                          team: {type: string}
                          resource: {type: string}
                          model: {type: string}
                          firstDay: {type: string, format: date}
                          seconds: {description: For each day from the first., type: array, items: {type: number}}
                          recent: {description: The fading average of devices that fair shares go by., type: number}
