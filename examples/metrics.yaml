# Services that scale on Prometheus queries and CloudWatch metrics.
prometheusServers:
  main: {url: "https://prometheus.example.com"}

ecsServiceConfig:
# A table of jobs, which an exporter counts, stands in for a queue.
- ecsCluster: prod
  ecsService: reports
  queues:
  - prometheus:
      query: sum(report_jobs{state=~"waiting|running"})
      receivedQuery: sum(report_jobs_created_total)
  scalerBehaviorConfig: {minReplicaCount: 0, maxReplicaCount: 30, maxMessageWait: 5m}

# No queue: whichever metric needs more tasks decides.
- ecsCluster: prod
  ecsService: chat
  metrics:
  - name: connections
    target: 2000
    prometheus: {query: 'sum(open_connections{job="chat"})'}
  - name: requestsPerMinute
    target: 6000
    cloudwatch:
      namespace: AWS/ApplicationELB
      metricName: RequestCount
      dimensions: {LoadBalancer: app/chat/0123456789abcdef}
      statistic: Sum
  scalerBehaviorConfig:
    minReplicaCount: 2
    maxReplicaCount: 40
    scaleInConfig: {stabilizationWindow: 5m}
