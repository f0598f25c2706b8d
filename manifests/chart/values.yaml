# Gangway's configuration file, described in docs/configuration.md. The roles follow what is switched on here.
config:
  # The values of spec.schedulerName to serve. Add scheduler-plugins-scheduler, volcano or kube-batch to take
  # over their pods unchanged, once the scheduler of that name has stopped.
  schedulerNames: [gangway]

# One replica leads; the others keep a warm cache and write nothing.
replicas: 2

leaderElection:
  # May be off only with one replica.
  enabled: true
  # A Lease in the release's namespace. Default: the Deployment's name.
  leaseName: ""

crd:
  # The CRDs of PodGroups, ElasticQuotas and Gangway's own kinds. `auto` installs each unless the cluster has it from elsewhere.
  # `helm template` cannot see the cluster, so say true or false there. Uninstalling never removes them.
  install: auto

gate:
  # The MutatingAdmissionPolicy that gates new pods while a long queue stands; see docs/long-queues.md. `auto` installs
  # it from Kubernetes 1.36, and on 1.34 and 1.35 if the API server has the kind. For those two, `helm template` cannot
  # see the cluster, so say true there.
  policy: auto

userRoles:
  # Adds PodGroups to the standard roles: view may read them, and edit and admin may write them.
  aggregate: true
  # A ClusterRole for `gangway fit` and `gangway nodes`. It reads the pods of every namespace, with their environment.
  reader:
    enabled: false
    # Whom to bind it to, such as {kind: Group, name: researchers}.
    subjects: []

extender:
  image:
    # No image is published. Build the Dockerfile, push it to your registry and name it here.
    repository: localhost/gangway
    tag: ""  # default: the chart's appVersion
    digest: ""
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  env: []
  # Mounts of `volumes` below, such as a token that a policy needs.
  volumeMounts: []

scheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""  # default: from `versions`
    digest: ""
    pullPolicy: IfNotPresent
  # From the cluster's minor version to a patch release. A minor that is not listed gets the cluster's own patch.
  versions:
    "1.29": v1.29.15
    "1.30": v1.30.14
    "1.31": v1.31.14
    "1.32": v1.32.13
    "1.33": v1.33.13
    "1.34": v1.34.11
    "1.35": v1.35.9
    "1.36": v1.36.6
    "1.37": v1.37.4
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  # How many nodes it finds for a pod; at least 100. With 0 it has its own default, which is slower and offers more.
  percentageOfNodesToScore: 1
  # Such as --v=2 or --feature-gates=...
  extraArgs: []

# The cluster's version, where Helm cannot ask for it. `helm template --kube-version` does the same.
kubeVersion: ""

imagePullSecrets: []
# Default: a class of the release's own, which no workload outranks. With a name here, the chart makes none.
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
# Default: spread over nodes and zones where possible.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
volumes: []
# On OpenShift, set the two IDs to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

podDisruptionBudget:
  enabled: true

status:
  # The page and the status API name the pods and gangs of every namespace, and ask for no login. So they answer
  # only on the pod's loopback, as `kubectl port-forward` uses it. With true, they answer whoever reaches the port.
  public: false

networkPolicy:
  enabled: true
  # Who may reach the status port: the metrics and, with status.public, the page and the API. Empty: nobody.
  from:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  # These two need the Prometheus Operator, and the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    longWaitSeconds: 3600
    staleCacheSeconds: 300
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
