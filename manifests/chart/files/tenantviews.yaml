apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenantviews.gangway.dev
  annotations:
    # Another release of the chart may be using it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Namespaced
  names:
    kind: TenantView
    listKind: TenantViewList
    plural: tenantviews
    singular: tenantview
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Team, type: string, jsonPath: ".status.teams[0].name"}
        - {name: Waiting, type: integer, jsonPath: ".status.teams[0].waitingPods"}
        - {name: Changed, type: date, jsonPath: .status.at}
      schema:
        openAPIV3Schema:
          type: object
          description: What Gangway tells the users of one namespace. Only Gangway writes it, and its commands read it.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              type: object
              properties:
                at: {description: When it last changed., type: string, format: date-time}
                schedulerNames: {type: array, items: {type: string}}
                teams:
                  description: The use, share and quota of each team that the namespace's pods count for.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                limits:
                  description: The namespace's quota and those above it, while they are enforced.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                waiting:
                  description: The place, start and reason of its first gangs and sets of like pods.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                nodes:
                  description: The kinds of node, without names or use.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
