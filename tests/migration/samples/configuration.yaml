apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: false
profiles:
  - schedulerName: tuned
    plugins:
      multiPoint:
        enabled:
          - name: NodeResourceTopologyMatch
          - name: NetworkOverhead
            weight: 2
      queueSort:
        enabled:
          - name: TopologicalSort
        disabled:
          - name: "*"
      score:
        enabled:
          - name: TargetLoadPacking
          - name: LoadVariationRiskBalancing
          - name: SySched
    pluginConfig:
      - name: TargetLoadPacking
        args:
          targetUtilization: 70
          defaultRequests:
            cpu: "2"
          defaultRequestsMultiplier: "1.2"
          metricProvider: &provider
            type: Prometheus
            address: http://127.0.0.1:9090
      - name: LoadVariationRiskBalancing
        args:
          safeVarianceMargin: 0
          safeVarianceSensitivity: -1
          metricProvider: *provider
      - name: NodeResourceTopologyMatch
        args:
          scoringStrategy:
            type: MostAllocated
            resources:
              - name: cpu
                weight: 3
      - name: NetworkOverhead
        args:
          namespaces: [shop]
          weightsName: NetperfCosts
          networkTopologyName: measured
      - name: TopologicalSort
        args:
          namespaces: [shop]
      - name: SySched
        args:
          defaultProfileNamespace: security
          defaultProfileName: everything
