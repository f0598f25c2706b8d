# For the Spark operator, with its webhook on, and started with --enable-batch-scheduler --kube-scheduler-names=gangway
# (in its chart, controller.batchScheduler.enable and .kubeSchedulerNames).
# It makes a PodGroup with minMember 1, and the driver and the executors as its minResources. Gangway starts the
# driver only when all of that fits, and keeps the rest for the executors until the timeout.
# The operator counts cores and memory there, but no GPUs, so none are kept.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark-pi
spec:
  batchScheduler: gangway
  type: Scala
  mode: cluster
  sparkVersion: 4.0.4
  image: docker.io/apache/spark:4.0.4
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  restartPolicy:  # by default, the preemption of its driver fails the application for good
    type: OnFailure
    onFailureRetries: 20
    onFailureRetryInterval: 10
    onSubmissionFailureRetries: 3
    onSubmissionFailureRetryInterval: 10
  driver:
    serviceAccount: spark-operator-spark  # the one that the operator's chart makes
    cores: 2
    # For minResources the operator reads these as Kubernetes quantities, which 2g is not, and 512m is half a byte.
    memory: 2G
    memoryOverhead: 1G
  executor:
    instances: 3
    cores: 2
    memory: 2G
    memoryOverhead: 1G
