# Workers on two SQS queues, with no tasks while both are empty.
# Try it with no account: spillway simulate --config-file=examples/sqs.yaml
ecsServiceConfig:
- ecsCluster: prod
  ecsService: thumbnails
  queues:
  - sqs: {queueUrl: "https://sqs.eu-west-1.amazonaws.com/123456789012/uploads"}
  - sqs: {queueUrl: "https://sqs.eu-west-1.amazonaws.com/123456789012/retries.fifo", includeDelayed: true}
  scalerBehaviorConfig:
    minReplicaCount: 0
    maxReplicaCount: 50
    maxMessageWait: 2m
