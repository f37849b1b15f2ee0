# Finish 99% of messages within 30 seconds, on as few tasks as that takes.
# Try it with no account: spillway simulate --config-file=examples/wait-time.yaml
brokerConfig:
  activeMsgVpnSempConfig:
    brokerSempUrl: https://broker.example.com:943
    username: monitor
    password: change-me
  msgVpnName: prod
  pollingInterval: 5s

ecsServiceConfig:
- ecsCluster: prod
  ecsService: orders
  queueName: orders
  scalerBehaviorConfig:
    minReplicaCount: 1
    maxReplicaCount: 100
    maxMessageWait: 30s
