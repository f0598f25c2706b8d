# Rendered from manifests/chart by `make manifests`. Do not edit.
# Takes the same objects as the PodGroup CRD of scheduler-plugins, so either can stand in for the other.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames: [pg, pgs]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: MinMember, type: integer, jsonPath: .spec.minMember}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
        - {name: Failed, type: integer, jsonPath: .status.failed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, priority: 1, jsonPath: .metadata.annotations.gangway\.dev/reason}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A gang: pods that start together or not at all. Its members are the pods in its namespace whose
            label scheduling.x-k8s.io/pod-group is its name.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                minMember:
                  description: No member is bound until this many can be.
                  type: integer
                  format: int32
                  minimum: 1
                minResources:
                  description: What must be free in the cluster, for the gang as a whole, before it starts.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                scheduleTimeoutSeconds:
                  description: How long room is kept while the members reach the scheduler. 0 means the default.
                  type: integer
                  format: int32
            status:
              type: object
              properties:
                phase:
                  description: Pending, Scheduling, Running, Finished or Failed.
                  type: string
                occupiedBy:
                  description: The owners of the members.
                  type: string
                running: {description: Members that are running., type: integer, format: int32}
                succeeded: {description: Members that have succeeded., type: integer, format: int32}
                failed: {description: Members that have failed., type: integer, format: int32}
                scheduleStartTime: {description: When scheduling began., type: string, format: date-time}
---
# Takes the same objects as the ElasticQuota CRD of scheduler-plugins, so either can stand in for the other.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: elasticquotas.scheduling.x-k8s.io
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: ElasticQuota
    listKind: ElasticQuotaList
    plural: elasticquotas
    singular: elasticquota
    shortNames: [eq, eqs]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Used, type: string, jsonPath: .status.used}
        - {name: Min, type: string, jsonPath: .spec.min}
        - {name: Max, type: string, jsonPath: .spec.max}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Parent, type: string, priority: 1, jsonPath: .metadata.annotations.gangway\.dev/parent}
      schema:
        openAPIV3Schema:
          type: object
          description: What the pods of its namespace are assured of, and the most that they may use.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                min:
                  description: Work within this takes back room that others have borrowed. What is left out is 0.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                max:
                  description: Up to this, idle room may be borrowed. What is left out is unlimited.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
            status:
              type: object
              properties:
                used:
                  description: The requests of the pods that have a node and have not ended, with its descendants'.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.gangway.dev
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Cluster
  names:
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        # A column of type date shows an age, and no time to come.
        - {name: Start, type: string, jsonPath: .spec.start}
        - {name: End, type: string, jsonPath: .spec.end}
        - {name: Teams, type: string, jsonPath: .spec.teams}
        - {name: Nodes, type: integer, jsonPath: .status.nodeCount}
        - {name: Kept, type: string, jsonPath: .status.kept}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Amount, type: string, priority: 1, jsonPath: .spec.amount}
        - {name: Reason, type: string, priority: 1, jsonPath: .spec.reason}
        - {name: Message, type: string, priority: 1, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          type: object
          description: Nodes, or an amount on them, that Gangway sets aside for a time, for teams or for maintenance.
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [start, end]
              x-kubernetes-validations:
                - rule: self.end > self.start
                  message: end must be after start
                - rule: has(self.teams) != (has(self.maintenance) && self.maintenance)
                  message: "it needs either teams or maintenance: true, and not both"
                - rule: "!has(self.amount) || has(self.teams)"
                  message: amount is only for teams
                # A selector that is written as a pod's is pruned to an empty one, which would close every node.
                - rule: >-
                    !has(self.maintenance) || !self.maintenance || (has(self.nodeSelector) &&
                    (has(self.nodeSelector.matchLabels) || has(self.nodeSelector.matchExpressions)))
                  message: "maintenance needs nodeSelector.matchLabels or matchExpressions; matchLabels: {} is every node"
              properties:
                start: {description: When the room must be free., type: string, format: date-time}
                end: {description: When it is open to all again. Nothing is stopped then., type: string, format: date-time}
                nodeSelector:
                  description: A label selector for the nodes. Without one, a reservation for teams is of any node.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
                        properties:
                          key: {type: string, minLength: 1, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 5000, items: {type: string, maxLength: 63}}
                maintenance: {description: The nodes are for nobody., type: boolean}
                teams:
                  description: The namespaces whose pods may use the room.
                  type: array
                  minItems: 1
                  maxItems: 256
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
                amount:
                  description: How much to book on the selected nodes, by resource. Without it they are booked whole.
                  type: object
                  minProperties: 1
                  maxProperties: 16
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    # Each of these two bears on one of the types, and asks for more than 0.
                    minimum: 1
                    pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                reason: {description: Shown to those whose work waits for it., type: string, maxLength: 256}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Planned, Active, Ended]}
                nodes: {description: Where an amount is booked., type: array, items: {type: string}}
                nodeCount: {description: How many nodes it sets room aside on., type: integer, format: int32}
                kept: {description: Whether the room will be free in time., type: string, enum: ["yes", at risk, "no"]}
                message: {description: What stands in the way., type: string}
---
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: interventions.gangway.dev
  annotations:
    # Deleting a CRD deletes every object of its kind, and those are the users'.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gangway.dev
  scope: Namespaced
  names:
    kind: Intervention
    listKind: InterventionList
    plural: interventions
    singular: intervention
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: Until, type: string, jsonPath: .spec.until}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, jsonPath: .spec.reason}
      schema:
        openAPIV3Schema:
          type: object
          description: An administrator's order that work in this namespace is held, or is next. Deleting it ends it.
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [action]
              properties:
                action: {type: string, enum: [Hold, Expedite]}
                workloads:
                  description: What it is about. Without this, all of the namespace's work.
                  type: array
                  minItems: 1
                  maxItems: 64
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: {description: "Such as Job, JobSet, PodGroup or Pod.", type: string, pattern: "^[A-Z][A-Za-z0-9]{0,62}$"}
                      name: {type: string, minLength: 1, maxLength: 253}
                reason: {description: Shown to the work's owners., type: string, maxLength: 256}
                until: {description: When it ends by itself., type: string, format: date-time}
                upTo:
                  description: Work is expedited only while its pods, waiting and running, are no more than this.
                  type: object
                  required: [pods, devices, milliCpu]
                  properties:
                    pods: {type: integer, minimum: 0}
                    devices: {description: A resource claim counts as one., type: integer, minimum: 0}
                    milliCpu: {type: integer, minimum: 0}
---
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
---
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
---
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
