# The other shapes of a web tier. Choose one with `spillway stack --tier=NAME`.
x-common: &common
  vpcId: vpc-0123456789abcdef0
  subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  imageId: ami-0123456789abcdef0 # an image that starts the application itself
  app: {port: 3000, healthPath: /healthz}
  agent:
    url: https://downloads.example.com/spillway-linux-arm64
    sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    flushUrl: http://127.0.0.1:8081/flush # not the port that the load balancer reaches
    stopCommand: systemctl stop app
    startCommand: systemctl start app
  onDemand: {instanceTypes: [m7g.large], min: 2, max: 22}
  spot:
  - instanceTypes: [m7g.large, m6g.large]
    max: 10
  - instanceTypes: [c7g.large, c6g.large]
    max: 10
    maxPrice: 0.05
    scaling: {outCpu: 60, inCpu: 20}

webTiers:
- <<: *common
  name: network
  loadBalancer:
    type: nlb
    certificateArn: arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555

- <<: *common
  name: classic
  loadBalancer:
    type: classic
    certificateArn: arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555

- <<: *common
  name: intranet
  loadBalancer: {plainHttp: true, internal: true, sticky: true, allowFrom: [10.0.0.0/8]}

- <<: *common
  name: joined
  loadBalancer:
    targetGroupArn: arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/joined/0123456789abcdef
    securityGroupId: sg-0123456789abcdef0

# Groups that were made elsewhere get backfill, and no template.
- name: legacy
  onDemand: {groupName: legacy-web}
  spot:
  - groupName: legacy-web-spot
