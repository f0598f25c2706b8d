# A static pod for /etc/kubernetes/manifests on each control-plane node; docs/install.md gives the other steps.
# It cannot be a DaemonSet, whose pods would wait for the very scheduler that waits for them.
apiVersion: v1
kind: Pod
metadata:
  name: gangway
  namespace: kube-system
  labels: {app.kubernetes.io/name: gangway}
spec:
  # Shares the scheduler's loopback, and its hostname, which the Lease's holder is made from.
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
    - name: gangway
      image: localhost/gangway:0.1.0
      args:
        - serve
        - --kubeconfig=/etc/kubernetes/scheduler.conf
        - --scheduler-name=default-scheduler
        - --lease=kube-system/kube-scheduler
        # Every process on the node's network shares that loopback, and only the scheduler may call /bind.
        - --tls-cert=/etc/kubernetes/gangway/server/tls.crt
        - --tls-key=/etc/kubernetes/gangway/server/tls.key
        - --tls-client-ca=/etc/kubernetes/gangway/server/ca.crt
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 8889, path: /readyz}
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 8889, path: /healthz}
        initialDelaySeconds: 10
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 5
        terminationGracePeriodSeconds: 5  # a hung process ignores SIGTERM
      resources:
        requests: {cpu: 250m, memory: 256Mi}
      securityContext:
        runAsUser: 0  # kubeadm lets only root read scheduler.conf
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
        - {name: certificates, mountPath: /etc/kubernetes/gangway/server, readOnly: true}
  volumes:
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/scheduler.conf, type: File}
    - name: certificates
      hostPath: {path: /etc/kubernetes/gangway/server, type: Directory}
