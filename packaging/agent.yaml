# Settings of `spillway agent`. After a change: systemctl restart spillway-agent
# Every key is described in
# https://github.com/spillway/spillway/blob/main/docs/agent.md

# Left empty, these are the load balancers of the instance's Auto Scaling group.
targetGroupArns: []
loadBalancerNames: []

# How the application saves what it holds in memory.
# flushUrl: http://127.0.0.1:8081/flush
# flushCommand: /opt/shop/bin/flush

# stopCommand: systemctl stop shop
# startCommand: systemctl start shop

# A health check for the load balancer, which fails as soon as a drain begins.
# healthListen: ":8099"
# appHealthUrl: http://127.0.0.1:8080/health
