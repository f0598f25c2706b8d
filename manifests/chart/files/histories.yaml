apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: histories.gangway.dev
  annotations:
    # Deleting a CRD deletes every object of its kind, and these cannot be made again.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Namespaced
  names:
    kind: History
    listKind: HistoryList
    plural: histories
    singular: history
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Part, type: string, jsonPath: '.metadata.labels.gangway\.dev/history'}
        - {name: Format, type: integer, jsonPath: .spec.formatVersion}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: What has run in a namespace. Only Gangway writes it; `gangway history` and `gangway usage` read it.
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
                detail: {description: "Records, as JSON lines in gzip.", type: string, format: byte}
                detailSince: {description: When the first of those was made., type: number}
                toldThrough: {description: All that had happened by then is in the detail., type: number}
                cutBefore: {description: Detail from before then is missing., type: number}
                hasOpenPods: {description: The detail has pods that have not ended., type: boolean}
                pages:
                  description: "The objects with older detail, oldest first."
                  type: array
                  items:
                    type: object
                    required: [name, until, size]
                    properties:
                      name: {type: string}
                      until: {type: number}
                      size: {description: In bytes., type: integer}
