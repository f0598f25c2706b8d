apiVersion: v1
kind: Service
metadata:
  {{- include "gangway.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "gangway.selector" . | nindent 4 }}
  ports:
    - {name: status, port: 8889, targetPort: 8889}
