# What surface.py found in release 0.1.0, less the fields of Kubernetes' own objects.
# A later release may add to this file; nothing may leave it.
commands:
  gangway: [--help, --version, -h]
  demo: [--exit, --help, --listen, --status-listen, -h]
  serve: [--config, --context, --help, --insecure, --kubeconfig, --lease, --listen, --log-format=json, --log-format=text,
    --scheduler-name, --scheduler-version, --snapshot, --status-listen, --tls-cert, --tls-client-ca, --tls-key,
    -h]
  why: [--all-namespaces, --config, --context, --help, --kubeconfig, --namespace, --output=json, --output=text,
    --request-timeout, --scheduler-config, --scheduler-name, --snapshot, --url, -A, -h, -n, -o]
  doctor: [--config, --context, --help, --kubeconfig, --namespace, --output=json, --output=text, --request-timeout,
    --scheduler-config, --scheduler-name, --snapshot, --url, -h, -n, -o]
  fit: [--config, --context, --filename, --help, --kubeconfig, --namespace, --output=json, --output=text, --request-timeout,
    --scheduler-config, --scheduler-name, --snapshot, -f, -h, -n, -o]
  gangs: [--all-namespaces, --config, --context, --help, --kubeconfig, --namespace, --output=json, --output=text,
    --request-timeout, --scheduler-config, --scheduler-name, --snapshot, --url, -A, -h, -n, -o]
  nodes: [--config, --context, --help, --kubeconfig, --namespace, --output=json, --output=text, --request-timeout,
    --scheduler-name, --snapshot, --url, -h, -n, -o]
  snapshot: [--config, --context, --help, --kubeconfig, --namespace, --output=json, --output=yaml, --request-timeout,
    --scheduler-config, --snapshot, -h, -n, -o]
  simulate: [--config, --help, --load, --nodes, --output=json, --output=table, --plot, --pods, --replay, --sample-nodes,
    --seed, --seeds, --strategy=allocatable, --strategy=best-fit, --strategy=fgd, --strategy=least-allocated, --strategy=pack,
    --strategy=spread, -h, -o]
  scheduler-config: [--config, --help, --kubeconfig, --lease, --scheduler-name, --tls-ca, --tls-cert, --tls-key,
    --url, -h]
  import: [--format=config, --format=values, --help, --profile, -h]
outputs:
  why -A: ['.items[].also', '.items[].kind', '.items[].name', '.items[].namespace', '.items[].pods', '.items[].reason.code',
    '.items[].reason.evidence.exist', '.items[].reason.evidence.fit', '.items[].reason.evidence.free', '.items[].reason.evidence.funnel[].code',
    '.items[].reason.evidence.funnel[].nodes', '.items[].reason.evidence.funnel[].text', '.items[].reason.evidence.lacksRoomFor[].each',
    '.items[].reason.evidence.lacksRoomFor[].pods', '.items[].reason.evidence.member', '.items[].reason.evidence.members',
    '.items[].reason.evidence.minimum', '.items[].reason.evidence.moreNodesWouldHelp', '.items[].reason.evidence.mostOnOneNode',
    '.items[].reason.evidence.needed', '.items[].reason.evidence.nodes', '.items[].reason.evidence.resource', '.items[].reason.evidence.schedulersThatDo',
    '.items[].reason.evidence.short', '.items[].reason.evidence.waitingFor', '.items[].reason.remedy', '.items[].reason.text',
    '.items[].status', '.items[].waiting', .notChecked, exit 0]
  why podgroup/large: [.also, .kind, .name, .namespace, .notChecked, .pods, .reason.code, .reason.evidence.fit,
    .reason.evidence.free, '.reason.evidence.funnel[].code', '.reason.evidence.funnel[].nodes', '.reason.evidence.funnel[].text',
    '.reason.evidence.lacksRoomFor[].each', '.reason.evidence.lacksRoomFor[].pods', .reason.evidence.member, .reason.evidence.members,
    .reason.evidence.moreNodesWouldHelp, .reason.evidence.mostOnOneNode, .reason.evidence.needed, .reason.evidence.nodes,
    .reason.evidence.resource, .reason.evidence.short, .reason.remedy, .reason.text, .status, .waiting, exit 0]
  why pod/stray: [.also, .kind, .name, .namespace, .notChecked, .pods, .reason.code, .reason.evidence.moreNodesWouldHelp,
    .reason.evidence.schedulersThatDo, .reason.remedy, .reason.text, .status, .waiting, exit 0]
  why pod/running-0: [.also, .kind, .name, .namespace, .notChecked, .pods, .reason, .status, .waiting, exit 0]
  doctor: ['.faults[].code', '.faults[].evidence.moreNodesWouldHelp', '.faults[].evidence.schedulersThatDo', '.faults[].evidence.waiting',
    '.faults[].remedy', '.faults[].text', .notChecked, .warnings, exit 1]
  gangs -A: ['.items[].bound', '.items[].dialect', '.items[].held', '.items[].members', '.items[].minimum', '.items[].name',
    '.items[].namespace', '.items[].position', '.items[].priority', '.items[].reason.code', '.items[].reason.evidence.exist',
    '.items[].reason.evidence.fit', '.items[].reason.evidence.free', '.items[].reason.evidence.funnel[].code', '.items[].reason.evidence.funnel[].nodes',
    '.items[].reason.evidence.funnel[].text', '.items[].reason.evidence.lacksRoomFor[].each', '.items[].reason.evidence.lacksRoomFor[].pods',
    '.items[].reason.evidence.member', '.items[].reason.evidence.members', '.items[].reason.evidence.minimum', '.items[].reason.evidence.moreNodesWouldHelp',
    '.items[].reason.evidence.mostOnOneNode', '.items[].reason.evidence.needed', '.items[].reason.evidence.nodes',
    '.items[].reason.evidence.resource', '.items[].reason.evidence.short', '.items[].reason.evidence.waitingFor',
    '.items[].reason.remedy', '.items[].reason.text', '.items[].slots', '.items[].state', '.items[].waitingSeconds',
    .notChecked, exit 0]
  nodes: ['.items[].devices.nvidia.com/gpu.allocatable', '.items[].devices.nvidia.com/gpu.free', '.items[].devices.nvidia.com/gpu.reserved',
    '.items[].devices.nvidia.com/gpu.unhealthy', '.items[].devices.nvidia.com/gpu.used', '.items[].name', '.items[].pods',
    '.items[].taints', '.items[].topology.topology.kubernetes.io/zone', exit 0]
  snapshot: [.apiVersion, '.items[].apiVersion', '.items[].formatVersion', '.items[].kind', '.items[].survey.absent',
    '.items[].survey.leases.gangway-system/gangway.holder', '.items[].survey.leases.gangway-system/gangway.renewedAt',
    '.items[].survey.live', '.items[].survey.schedulers[].account', '.items[].survey.schedulers[].extenders[].bindVerb',
    '.items[].survey.schedulers[].extenders[].filterVerb', '.items[].survey.schedulers[].extenders[].httpTimeout',
    '.items[].survey.schedulers[].extenders[].preemptVerb', '.items[].survey.schedulers[].extenders[].urlPrefix',
    '.items[].survey.schedulers[].gangway.config.schedulerNames', '.items[].survey.schedulers[].gangway.lease',
    '.items[].survey.schedulers[].hosts', '.items[].survey.schedulers[].lease', '.items[].survey.schedulers[].names',
    '.items[].survey.schedulers[].namespace', '.items[].survey.schedulers[].running', '.items[].survey.schedulers[].source',
    '.items[].survey.schedulers[].trouble', '.items[].survey.schedulers[].version', '.items[].survey.serverVersion',
    '.items[].survey.takenAt', .kind, exit 0]
  fit, a pod that fits: ['.items[].placements.new', '.items[].pods', '.items[].reason', '.items[].starts', '.items[].subject',
    '.items[].victims', .notChecked, .notes, .overtakes, .starts, exit 0]
  fit, a pod that does not: ['.items[].placements', '.items[].pods', '.items[].reason.code', '.items[].reason.evidence.fit',
    '.items[].reason.evidence.free', '.items[].reason.evidence.funnel[].code', '.items[].reason.evidence.funnel[].nodes',
    '.items[].reason.evidence.funnel[].text', '.items[].reason.evidence.lacksRoomFor[].each', '.items[].reason.evidence.lacksRoomFor[].pods',
    '.items[].reason.evidence.member', '.items[].reason.evidence.members', '.items[].reason.evidence.moreNodesWouldHelp',
    '.items[].reason.evidence.mostOnOneNode', '.items[].reason.evidence.needed', '.items[].reason.evidence.nodes',
    '.items[].reason.evidence.resource', '.items[].reason.evidence.short', '.items[].reason.remedy', '.items[].reason.text',
    '.items[].starts', '.items[].subject', '.items[].victims', .notChecked, .notes, .overtakes, .starts, exit 1]
  simulate: [.gpus, .load, .mode, .nodes, .pods, .sampleNodes, '.strategies[].mean.end', '.strategies[].mean.firstRefusal',
    '.strategies[].mean.wholeAtHalf', '.strategies[].runs[].end', '.strategies[].runs[].firstRefusal', '.strategies[].runs[].seed',
    '.strategies[].runs[].wholeAtHalf', '.strategies[].strategy', exit 0]
  simulate --replay: [.gpus, .mode, .nodes, .pods, .sampleNodes, '.strategies[].mean.meanAllocated', '.strategies[].mean.meanNodesInUse',
    '.strategies[].mean.meanWaitSeconds', '.strategies[].mean.peakAllocated', '.strategies[].mean.podsNeverPlaced',
    '.strategies[].mean.podsThatWaited', '.strategies[].runs[].meanAllocated', '.strategies[].runs[].meanNodesInUse',
    '.strategies[].runs[].meanWaitSeconds', '.strategies[].runs[].peakAllocated', '.strategies[].runs[].podsNeverPlaced',
    '.strategies[].runs[].podsThatWaited', '.strategies[].runs[].seed', '.strategies[].strategy', exit 0]
routes:
  POST /filter: [.Error, .FailedAndUnresolvableNodes, .FailedNodes, .NodeNames, .Nodes, status 200]
  GET /: [status 200]
  GET /healthz: [status 200]
  GET /readyz: [status 200]
  GET /metrics: [status 200]
  GET /api/v1/status: [.devices.nvidia.com/gpu.allocatable, .devices.nvidia.com/gpu.reserved, .devices.nvidia.com/gpu.unhealthy,
    .devices.nvidia.com/gpu.used, .gangs.Committing, .gangs.Incomplete, .gangs.PartlyBound, .gangs.Preempting, .gangs.Queued,
    .gangs.Reserved, .gangs.Started, .holds.arriving, .holds.claim, .holds.expected, .holds.nominated, .holds.picked,
    .holds.preempting, .holds.reserved, .leader, .longestWaitSeconds, .nodes, .openBinds, .partlyBoundOverdue, .pods,
    .policyNotes, .problems, .ready, .schedulerNames, .synced, .version, .waitingPods, .warnings, status 200]
  GET /api/v1/gangs: ['.items[].bound', '.items[].dialect', '.items[].held', '.items[].members', '.items[].minimum',
    '.items[].name', '.items[].namespace', '.items[].position', '.items[].priority', '.items[].reason.code', '.items[].reason.evidence.exist',
    '.items[].reason.evidence.fit', '.items[].reason.evidence.free', '.items[].reason.evidence.funnel[].code', '.items[].reason.evidence.funnel[].nodes',
    '.items[].reason.evidence.funnel[].text', '.items[].reason.evidence.lacksRoomFor[].each', '.items[].reason.evidence.lacksRoomFor[].pods',
    '.items[].reason.evidence.member', '.items[].reason.evidence.members', '.items[].reason.evidence.minimum', '.items[].reason.evidence.moreNodesWouldHelp',
    '.items[].reason.evidence.mostOnOneNode', '.items[].reason.evidence.needed', '.items[].reason.evidence.nodes',
    '.items[].reason.evidence.resource', '.items[].reason.evidence.short', '.items[].reason.evidence.waitingFor',
    '.items[].reason.remedy', '.items[].reason.text', '.items[].slots', '.items[].state', '.items[].waitingSeconds',
    status 200]
  GET /api/v1/gangs/default/next: [.bound, .dialect, .held, .members, .minimum, .name, .namespace, '.plan[].node',
    '.plan[].pod', '.plan[].requests', '.plan[].stage', .position, .priority, .reason.code, .reason.evidence.moreNodesWouldHelp,
    .reason.evidence.waitingFor, .reason.remedy, .reason.text, .slots, .state, .waitingSeconds, status 200]
  GET /api/v1/gangs/default/large: [.bound, .dialect, .held, .members, .minimum, .name, .namespace, .plan, .position,
    .priority, .reason.code, .reason.evidence.fit, .reason.evidence.free, '.reason.evidence.funnel[].code', '.reason.evidence.funnel[].nodes',
    '.reason.evidence.funnel[].text', '.reason.evidence.lacksRoomFor[].each', '.reason.evidence.lacksRoomFor[].pods',
    .reason.evidence.member, .reason.evidence.members, .reason.evidence.moreNodesWouldHelp, .reason.evidence.mostOnOneNode,
    .reason.evidence.needed, .reason.evidence.nodes, .reason.evidence.resource, .reason.evidence.short, .reason.remedy,
    .reason.text, .slots, .state, .waitingSeconds, status 200]
  GET /api/v1/gangs/default/none: [.error, status 404]
  GET /api/v1/nodes: ['.items[].devices.nvidia.com/gpu.allocatable', '.items[].devices.nvidia.com/gpu.free', '.items[].devices.nvidia.com/gpu.reserved',
    '.items[].devices.nvidia.com/gpu.unhealthy', '.items[].devices.nvidia.com/gpu.used', '.items[].name', '.items[].pods',
    '.items[].taints', '.items[].topology.topology.kubernetes.io/zone', status 200]
  POST /bind: [.Error, status 200]
  POST /prioritize: ['[].Host', '[].Score', status 200]
  POST /preempt: [.NodeNameToMetaVictims.n1.NumPDBViolations, '.NodeNameToMetaVictims.n1.Pods[].UID', status 200]
metrics:
  gangway_build_info: [a gauge, version]
  gangway_leader: [a gauge]
  gangway_synced: [a gauge]
  gangway_cache_age_seconds: [a gauge, resource]
  gangway_gangs: [a gauge, state=Committing, state=Incomplete, state=PartlyBound, state=Preempting, state=Queued,
    state=Reserved, state=Started]
  gangway_gangs_partly_bound_overdue: [a gauge]
  gangway_gang_longest_wait_seconds: [a gauge]
  gangway_holds: [a gauge, kind=arriving, kind=claim, kind=expected, kind=nominated, kind=picked, kind=preempting,
    kind=reserved]
  gangway_open_binds: [a gauge]
  gangway_devices: [a gauge, resource, state=allocatable, state=reserved, state=unhealthy, state=used]
  gangway_gangs_started_total: [a counter]
  gangway_gangs_released_total: [a counter, code]
  gangway_gang_preemptions_total: [a counter]
  gangway_pods_refused_total: [a counter, code]
  gangway_api_writes_total: [a counter, result, write]
  gangway_gang_wait_seconds_bucket: [a histogram, le]
  gangway_gang_wait_seconds_count: [a histogram]
  gangway_gang_wait_seconds_sum: [a histogram]
  gangway_verb_errors_total: [a counter, verb=bind, verb=filter, verb=preempt, verb=prioritize]
  gangway_verb_duration_seconds_bucket: [a histogram, le, verb=bind, verb=filter, verb=preempt, verb=prioritize]
  gangway_verb_duration_seconds_count: [a histogram, verb=bind, verb=filter, verb=preempt, verb=prioritize]
  gangway_verb_duration_seconds_sum: [a histogram, verb=bind, verb=filter, verb=preempt, verb=prioritize]
values:
  config: [.claims.afterSeconds, .claims.enabled, .claims.renewSeconds, .gangs.arrivalSeconds, .gangs.compact, .gangs.evictPartlyBound,
    .gangs.timeoutSeconds, .logging.format=json, .logging.format=text, .logging.level=debug, .logging.level=error,
    .logging.level=info, .logging.level=warning, .policies.load.intervalSeconds, .policies.load.prometheus.caFile,
    .policies.load.prometheus.cpuSeries, .policies.load.prometheus.insecureSkipVerify, .policies.load.prometheus.memorySeries,
    .policies.load.prometheus.nodeLabel, .policies.load.prometheus.tokenFile, .policies.load.prometheus.url, .policies.load.prometheus.windowSeconds,
    .policies.load.staleSeconds, .policies.loadVariationRiskBalancing.safeVarianceMargin, .policies.loadVariationRiskBalancing.safeVarianceSensitivity,
    .policies.loadVariationRiskBalancing.weight, .policies.networkOverhead.namespaces, .policies.networkOverhead.networkTopologyName,
    .policies.networkOverhead.weight, .policies.networkOverhead.weightsName, '.policies.nodeResourceTopologyMatch.resources[].name',
    '.policies.nodeResourceTopologyMatch.resources[].weight', .policies.nodeResourceTopologyMatch.staleSeconds,
    .policies.nodeResourceTopologyMatch.strategy=BalancedAllocation, .policies.nodeResourceTopologyMatch.strategy=LeastAllocated,
    .policies.nodeResourceTopologyMatch.strategy=LeastNUMANodes, .policies.nodeResourceTopologyMatch.strategy=MostAllocated,
    .policies.nodeResourceTopologyMatch.weight, .policies.sySched.defaultProfileName, .policies.sySched.defaultProfileNamespace,
    .policies.sySched.weight, .policies.targetLoadPacking.defaultMillicores, .policies.targetLoadPacking.requestsMultiplier,
    .policies.targetLoadPacking.targetUtilization, .policies.targetLoadPacking.weight, .policies.topologicalSort.maxWaitSeconds,
    .policies.topologicalSort.namespaces, .preemption.mode=off, .preemption.mode=on, .preemption.mode=report, .preemption.victimWaitSeconds,
    .schedulerNames, .scoring.allocatable.mode=Least, .scoring.allocatable.mode=Most, '.scoring.allocatable.resources[].name',
    '.scoring.allocatable.resources[].weight', .scoring.keepOffDeviceNodes, .scoring.pickNode, .scoring.strategy=allocatable,
    .scoring.strategy=best-fit, .scoring.strategy=fgd, .scoring.strategy=least-allocated, .scoring.strategy=pack,
    .scoring.strategy=spread, .scoring.weights, .topology.levels, exists]
  replicas: [exists]
  leaderElection: [.enabled, .leaseName, exists]
  crd: [.install=auto, exists]
  extender: [.env, .image.digest, .image.pullPolicy=Always, .image.pullPolicy=IfNotPresent, .image.pullPolicy=Never,
    .image.repository, .image.tag, .resources, .volumeMounts, exists]
  scheduler: [.extraArgs, .image.digest, .image.pullPolicy=Always, .image.pullPolicy=IfNotPresent, .image.pullPolicy=Never,
    .image.repository, .image.tag, .resources, .versions, exists]
  kubeVersion: [exists]
  imagePullSecrets: [exists]
  priorityClassName: [exists]
  nodeSelector: [exists]
  affinity: [exists]
  tolerations: [exists]
  topologySpreadConstraints: [exists]
  podLabels: [exists]
  podAnnotations: [exists]
  volumes: [exists]
  podSecurityContext: [exists]
  podDisruptionBudget: [.enabled, exists]
  networkPolicy: [.enabled, .from, exists]
  monitoring: [.alerts.enabled, .alerts.labels, .alerts.longWaitSeconds, .alerts.staleCacheSeconds, .dashboard.enabled,
    .dashboard.labels, .serviceMonitor.enabled, .serviceMonitor.interval, .serviceMonitor.labels, exists]
  global: [exists]
  enabled: [exists]
names:
  annotations: [gangway.dev/commit, gangway.dev/gang, gangway.dev/min-member, gangway.dev/nominated, gangway.dev/preferred-topology,
    gangway.dev/reason, gangway.dev/release, gangway.dev/required-topology, gangway.dev/started, gangway.dev/strategy,
    gangway.dev/timeout, gangway.dev/victims, gangway.dev/wake]
  reason codes: [AlreadyBound, BindFailed, ClaimMissing, ClaimUnbound, CrdMissing, Displaced, ExtenderUnreachable,
    ForeignDevicePods, Fragmented, HostPortTaken, InsufficientResource, InvalidConfiguration, InvalidGang, LeaseExpired,
    LeaseTaken, MemberBlocked, MixedSchedulers, NetworkCost, NeverFits, NoDomainFits, NoRoom, NoSuchScheduler, NodeCordoned,
    NodeMissing, NotInstalled, NotReady, NumaMisaligned, OtherNodeChosen, PartlyBound, PermissionMissing, PodAffinity,
    PodAntiAffinity, PodGone, PodGroupInOtherNamespace, PodGroupMissing, PolicyDataInvalid, PolicyDataMissing, PolicyDataStale,
    Preempting, Queued, QuotaNotEnforced, RivalScheduler, RivalStatusWriter, RoomHeld, SchedulerCrashes, SchedulerDown,
    SchedulerRefused, SchedulerSilent, SchedulingGated, SearchGaveUp, SelectorMismatch, SiblingAffinity, SlotNotOffered,
    Starting, TimedOut, TooFewMembers, TooManyOpenBinds, Undetermined, UnknownNode, UnsafeExtenderSetting, UnsupportedVersion,
    UntoleratedTaint, VersionSkew, VolumeHostMissing, VolumeHostNotNodeName, VolumeNodeConflict, WorkloadOrder,
    WrongPort]
