# For the MPI Operator, started with --gang-scheduling=gangway.
# It then makes a PodGroup of the workers and the launcher, and gives the pods its label and that scheduler name.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: pi
spec:
  slotsPerWorker: 1
  # With WaitForWorkersReady the launcher is created only once the workers run, so the gang must not count it:
  # set runPolicy.schedulingPolicy.minAvailable to the number of workers.
  launcherCreationPolicy: AtStartup
  sshAuthMountPath: /home/mpiuser/.ssh
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 20  # each preemption, and each failure of mpirun for lack of its workers, uses up one
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          securityContext: {runAsUser: 1000}
          containers:
            - name: launcher
              image: mpioperator/mpi-pi:openmpi
              command: [mpirun, -n, "4", /home/mpiuser/pi]
              resources:
                requests: {cpu: "1", memory: 1Gi}
    Worker:
      replicas: 4
      template:
        spec:
          securityContext: {runAsUser: 1000}
          containers:
            - name: worker
              image: mpioperator/mpi-pi:openmpi
              command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
              resources:
                requests: {cpu: "2", memory: 2Gi}
                limits: {nvidia.com/gpu: 1}
