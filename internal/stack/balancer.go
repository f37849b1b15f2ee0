package stack

import (
	"fmt"
	"strconv"

	"github.com/spillway/spillway/internal/config"
)

// The quickest health check that every kind of load balancer allows.
const (
	checkInterval = 5
	checkTimeout  = 4
	checkCount    = 2
)

// A front is what the rest of a tier needs to know of its load balancer.
type front struct {
	securityGroup value
	targetGroups  []value
	classic       []value
	arn           value // of what instances deregister from
	ready         []ref // a target group checks nothing until a listener uses it
}

func (t *Template) addFront(tier *config.WebTier) front {
	lb := &tier.LoadBalancer
	if lb.TargetGroupARN != "" {
		return front{securityGroup: text(lb.SecurityGroup), targetGroups: []value{text(lb.TargetGroupARN)}, arn: text(lb.TargetGroupARN)}
	}
	scheme, port := "https", 443
	if lb.PlainHTTP {
		scheme, port = "http", 80
	}
	ports := []int{port}
	if redirects(lb) {
		ports = append(ports, 80)
	}
	group := securityGroup{GroupDescription: "Load balancer of " + tier.Name, VpcID: text(tier.VPC)}
	for _, cidr := range orElse(lb.AllowFrom, []string{"0.0.0.0/0"}) {
		for _, port := range ports {
			group.SecurityGroupIngress = append(group.SecurityGroupIngress, ingress{Protocol: "tcp", FromPort: port, ToPort: port, CIDR: text(cidr)})
		}
	}
	balancer := loadBalancer{
		Scheme:         "internet-facing",
		Subnets:        texts(orElse(lb.Subnets, tier.Subnets)),
		SecurityGroups: []value{t.add("LoadBalancerSecurityGroup", group)},
	}
	if lb.Internal {
		balancer.Scheme = "internal"
	}
	t.Outputs["URL"] = output{"Where the tier is served", sub{text(scheme + "://${LoadBalancer.DNSName}")}}
	if lb.Type == config.Classic {
		return t.addClassic(tier, balancer, port)
	}
	return t.addV2(tier, balancer, port)
}

// redirects reports whether port 80 sends browsers to HTTPS, which only an ALB can do.
func redirects(lb *config.LoadBalancer) bool { return lb.Type == config.ALB && !lb.PlainHTTP }

func (t *Template) addV2(tier *config.WebTier, balancer loadBalancer, port int) front {
	lb, draining := &tier.LoadBalancer, strconv.Itoa(seconds(tier.LoadBalancer.Draining))
	targets := targetGroup{
		VpcID: text(tier.VPC), TargetType: "instance", Port: tier.App.Port,
		HealthCheckProtocol: "HTTP", HealthCheckPort: strconv.Itoa(tier.Agent.HealthPort), HealthCheckPath: healthPath,
		HealthCheckIntervalSeconds: checkInterval, HealthCheckTimeoutSeconds: checkTimeout,
		HealthyThresholdCount: checkCount, UnhealthyThresholdCount: checkCount,
		TargetGroupAttributes: []keyValue{
			{"deregistration_delay.timeout_seconds", draining},
			{"load_balancing.cross_zone.enabled", "true"},
		},
	}
	var secure string
	if lb.Type == config.ALB {
		balancer.Type, targets.Protocol, secure = "application", "HTTP", "HTTPS"
		balancer.LoadBalancerAttributes = []keyValue{{"routing.http.drop_invalid_header_fields.enabled", "true"}}
		targets.TargetGroupAttributes = append(targets.TargetGroupAttributes,
			keyValue{"load_balancing.algorithm.type", "least_outstanding_requests"},
			keyValue{"stickiness.enabled", strconv.FormatBool(lb.Sticky)},
			keyValue{"stickiness.type", "lb_cookie"})
	} else {
		balancer.Type, targets.Protocol, secure = "network", "TCP", "TLS"
		balancer.LoadBalancerAttributes = []keyValue{{"load_balancing.cross_zone.enabled", "true"}}
		targets.TargetGroupAttributes = append(targets.TargetGroupAttributes,
			// The agent fails its health check to stop new connections, and those in use must survive that.
			keyValue{"target_health_state.unhealthy.connection_termination.enabled", "false"},
			keyValue{"target_health_state.unhealthy.draining_interval_seconds", draining},
			// Once draining is over, clients are told to reconnect before the instance goes.
			keyValue{"deregistration_delay.connection_termination.enabled", "true"})
	}
	arn, group := t.add("LoadBalancer", balancer), t.add("TargetGroup", targets)

	serve := listener{LoadBalancerArn: arn, Protocol: targets.Protocol, Port: port, DefaultActions: []action{{Type: "forward", TargetGroupArn: group}}}
	if !lb.PlainHTTP {
		serve.Protocol, serve.SslPolicy, serve.Certificates = secure, "ELBSecurityPolicy-TLS13-1-2-2021-06", []certificate{{text(lb.CertificateARN)}}
	}
	if redirects(lb) {
		t.add("RedirectListener", listener{LoadBalancerArn: arn, Protocol: "HTTP", Port: 80, DefaultActions: []action{
			{Type: "redirect", RedirectConfig: redirect{"HTTPS", "443", "HTTP_301"}},
		}})
	}
	return front{securityGroup: balancer.SecurityGroups[0], targetGroups: []value{group}, arn: group, ready: []ref{t.add("Listener", serve)}}
}

// addClassic listens for HTTP and not TCP, which is what makes a Classic load balancer route by least outstanding requests.
func (t *Template) addClassic(tier *config.WebTier, place loadBalancer, port int) front {
	balancer := classicLoadBalancer{
		Scheme: place.Scheme, Subnets: place.Subnets, SecurityGroups: place.SecurityGroups, CrossZone: true,
		HealthCheck: classicHealthCheck{
			Target:   fmt.Sprintf("HTTP:%d%s", tier.Agent.HealthPort, healthPath),
			Interval: strconv.Itoa(checkInterval), Timeout: strconv.Itoa(checkTimeout),
			HealthyThreshold: strconv.Itoa(checkCount), UnhealthyThreshold: strconv.Itoa(checkCount),
		},
		ConnectionDrainingPolicy: connectionDraining{true, seconds(tier.LoadBalancer.Draining)},
	}
	serve := classicListener{Protocol: "HTTP", LoadBalancerPort: strconv.Itoa(port), InstanceProtocol: "HTTP", InstancePort: strconv.Itoa(tier.App.Port)}
	if !tier.LoadBalancer.PlainHTTP {
		serve.Protocol, serve.Certificate, serve.PolicyNames = "HTTPS", text(tier.LoadBalancer.CertificateARN), []string{"TLS12"}
		balancer.Policies = []classicPolicy{{"TLS12", "SSLNegotiationPolicyType", []nameValue{
			{"Reference-Security-Policy", text("ELBSecurityPolicy-TLS-1-2-2017-01")},
		}}}
	}
	balancer.Listeners = []classicListener{serve}
	return front{
		securityGroup: place.SecurityGroups[0],
		classic:       []value{t.add("LoadBalancer", balancer)},
		arn:           sub{"arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/${LoadBalancer}"},
	}
}

func orElse(list, fallback []string) []string {
	if len(list) == 0 {
		return fallback
	}
	return list
}
