# Finish 99% of a RabbitMQ queue's messages within a minute.
# Try it with no broker: spillway simulate --config-file=examples/rabbitmq.yaml
rabbitmqServers:
  main:
    url: https://rabbitmq.example.com:15671
    username: monitor
    passwordFrom: {secretsManager: prod/rabbitmq-monitor}
    pollingInterval: 5s

ecsServiceConfig:
- ecsCluster: prod
  ecsService: invoices
  queues:
  - rabbitmq: {vhost: billing, queueName: invoices}
  scalerBehaviorConfig:
    minReplicaCount: 0
    maxReplicaCount: 50
    maxMessageWait: 1m
