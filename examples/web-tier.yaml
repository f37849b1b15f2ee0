# A Spot web tier behind an Application Load Balancer. Put in your own ids, then:
#
#   spillway stack --config-file=web-tier.yaml > shop.json
#   aws cloudformation deploy --template-file shop.json --stack-name shop --capabilities CAPABILITY_IAM
#   spillway run --config-file=web-tier.yaml
#
# docs/web-tier.md has the whole walk.
webTiers:
- name: shop
  vpcId: vpc-0123456789abcdef0
  subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  loadBalancer:
    certificateArn: arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555
  onDemand: {instanceTypes: [m7i.large, m6i.large], min: 2, max: 42}
  spot:
  - {instanceTypes: [m7i.large, m7a.large, m6i.large, m6a.large], min: 2, max: 40}
  agent:
    url: s3://example-releases/spillway-linux-amd64
    sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  startupScript: |
    #!/bin/sh
    systemd-run --unit=shop --property=DynamicUser=yes python3 -m http.server 8080 --directory /usr/share/doc
