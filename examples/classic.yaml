# The service of wait-time.yaml on per-task targets, as the Solace ECS Scaler has them. Compare the two:
#   spillway simulate --config-file=examples/classic.yaml --config-file=examples/wait-time.yaml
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
    messageCountTarget: 100       # backlog per task
    messageReceiveRateTarget: 8   # arrivals a second per task
    scaleOutConfig:
      maxScaleStep: 20
      cooldownPeriod: 30
      stabilizationWindow: 0
    scaleInConfig:
      maxScaleStep: 5
      cooldownPeriod: 60
      stabilizationWindow: 300
