# What the controller scales. A saved change takes effect in about a second.
# Check it with: spillway check --config-file=/etc/spillway/spillway.yaml
# Every key is described in
# https://github.com/spillway/spillway/blob/main/docs/configuration.md

# Pauses, cooldowns and learned rates. Replicas share a table in place of this file.
state:
  file: /var/lib/spillway-controller/state.json

# brokerConfig:
#   activeMsgVpnSempConfig:
#     brokerSempUrl: https://broker.example.com:943
#     username: monitor
#     passwordFrom: {env: SEMP_PASSWORD}
#   msgVpnName: prod
#
# ecsServiceConfig:
# - ecsCluster: prod
#   ecsService: orders
#   queueName: orders
#   scalerBehaviorConfig:
#     minReplicaCount: 1
#     maxReplicaCount: 100
#     maxMessageWait: 30s
