package config

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/spillway/spillway/internal/yamlfile"
)

// A Blueprint is the part of a tier that only `spillway stack` reads.
type Blueprint struct {
	VPC             string       `yaml:"vpcId" doc:"The VPC that the tier runs in."`
	Subnets         []string     `yaml:"subnets" doc:"Subnets for the instances, one in each of two or more zones. They need a route to AWS's APIs."`
	LoadBalancer    LoadBalancer `yaml:"loadBalancer" doc:"The load balancer to create, or a target group to join."`
	App             App          `yaml:"app" doc:"The application on each instance."`
	Agent           TierAgent    `yaml:"agent" doc:"Where the agent comes from, and what it runs during a drain."`
	ImageID         string       `yaml:"imageId" doc:"An AMI with systemd and cloud-init. Without it, the latest Amazon Linux 2023."`
	ManagedPolicies []string     `yaml:"managedPolicyArns" doc:"Policies that the application needs, added to the instances' role."`
	StartupScript   string       `yaml:"startupScript" doc:"Run as root, unaltered, once the agent has started. Anyone who can describe the launch template can read it, so it must hold no secret."`
}

// The kinds of load balancer.
const (
	ALB     = "alb"
	NLB     = "nlb"
	Classic = "classic"
)

// LoadBalancer is a tier's load balancer.
type LoadBalancer struct {
	Type           string        `yaml:"type" default:"alb" enum:"alb,nlb,classic" doc:"The kind to create."`
	CertificateARN string        `yaml:"certificateArn" doc:"The certificate for HTTPS on port 443."`
	PlainHTTP      bool          `yaml:"plainHttp" doc:"Serve port 80 with no certificate. Browsers do not send Secure cookies there, so sessions need a proxy in front that serves HTTPS."`
	Internal       bool          `yaml:"internal" doc:"Give it private addresses only."`
	Subnets        []string      `yaml:"subnets" doc:"Its subnets, if not the instances'. They must cover the same zones."`
	AllowFrom      []string      `yaml:"allowFrom" doc:"The IPv4 ranges that may connect. Without it, all."`
	Sticky         bool          `yaml:"sticky" doc:"Keep each browser on one instance (alb only)."`
	Draining       time.Duration `yaml:"draining" default:"90s" doc:"How long requests in progress may take once an instance leaves."`
	TargetGroupARN string        `yaml:"targetGroupArn" doc:"A target group that already exists, in place of a new load balancer."`
	SecurityGroup  string        `yaml:"securityGroupId" doc:"With targetGroupArn: its load balancer's security group, which the instances admit."`
}

// App describes the application that a tier runs.
type App struct {
	Port       int           `yaml:"port" default:"8080" doc:"The port on which it serves HTTP."`
	HealthPath string        `yaml:"healthPath" default:"/" doc:"A path that answers 200 while it is healthy."`
	StartLimit time.Duration `yaml:"startLimit" default:"5m" doc:"An instance that is not healthy this long after its launch is replaced."`
	Warmup     time.Duration `yaml:"warmup" default:"2m" doc:"How long a new instance takes to carry its share. The policies wait this long before they add more."`
}

// TierAgent says how a tier's instances install and run the agent.
type TierAgent struct {
	URL          string `yaml:"url" doc:"Where the spillway binary for the instances' processor is: s3://BUCKET/KEY or an https URL."`
	SHA256       string `yaml:"sha256" doc:"That binary's checksum. An instance that gets other bytes runs nothing."`
	HealthPort   int    `yaml:"healthPort" default:"8099" doc:"The port of the agent's health endpoint, which the load balancer checks."`
	FlushCommand string `yaml:"flushCommand" doc:"A shell command that saves sessions."`
	FlushURL     string `yaml:"flushUrl" doc:"A URL on the instance that saves sessions."`
	StopCommand  string `yaml:"stopCommand" doc:"A shell command that stops the application, at the end of a drain."`
	StartCommand string `yaml:"startCommand" doc:"A shell command that undoes stopCommand, for an instance that returns to service."`
}

// spotNotice is the warning that EC2 gives before it takes a Spot instance.
const spotNotice = 2 * time.Minute

func (b *Blueprint) check(at yamlfile.At) {
	resourceID(at.Key("vpcId"), b.VPC, "vpc")
	checkSubnets(at.Key("subnets"), b.Subnets)
	if b.ImageID != "" {
		resourceID(at.Key("imageId"), b.ImageID, "ami")
	}
	for i, policy := range b.ManagedPolicies {
		resourceARN(at.Key("managedPolicyArns").Index(i), policy, "policy/", "arn:aws:iam::123456789012:policy/shop")
	}
	if strings.HasPrefix(b.StartupScript, "#cloud-config") {
		at.Key("startupScript").Errorf("is cloud-config, but it is run as a program; write it as a script")
	} else if script := strings.TrimSpace(b.StartupScript); strings.HasPrefix(script, "#") && !strings.Contains(script, "\n") {
		at.Key("startupScript").Errorf("is one line that starts with #, so it would run nothing; write startupScript: | to keep its line breaks")
	}
	b.LoadBalancer.check(at.Key("loadBalancer"))
	b.App.check(at.Key("app"))
	b.Agent.check(at.Key("agent"))
	if b.Agent.HealthPort == b.App.Port {
		at.Key("agent").Key("healthPort").Errorf("is the application's port too (%d); change one", b.App.Port)
	}
}

func (l *LoadBalancer) check(at yamlfile.At) {
	if at.Key("targetGroupArn").Set() {
		resourceARN(at.Key("targetGroupArn"), l.TargetGroupARN, "targetgroup/", "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/shop/0123456789abcdef")
		resourceID(at.Key("securityGroupId"), l.SecurityGroup, "sg")
		for _, key := range []string{"type", "certificateArn", "plainHttp", "internal", "subnets", "allowFrom", "sticky", "draining"} {
			if at.Key(key).Set() {
				at.Key(key).Errorf("has no effect with targetGroupArn, whose own settings are used; remove it")
			}
		}
		return
	}
	switch certificate := at.Key("certificateArn"); {
	case certificate.Set() && l.PlainHTTP:
		at.Key("plainHttp").Errorf("cannot be used with certificateArn; keep one")
	case certificate.Set():
		resourceARN(certificate, l.CertificateARN, "certificate/", "arn:aws:acm:us-east-1:123456789012:certificate/ID")
	case !l.PlainHTTP && !at.Key("plainHttp").Flawed():
		at.Errorf("needs certificateArn, since browsers never send Secure cookies back over HTTP; to do without, set plainHttp: true")
	}
	if l.Draining >= spotNotice {
		at.Key("draining").Errorf("%s does not fit in the %s Spot notice, so requests would be cut off; use 90s or less", l.Draining, spotNotice)
	}
	atLeast(at.Key("draining"), l.Draining, time.Second)
	if l.Sticky && l.Type != ALB {
		at.Key("sticky").Errorf("needs type alb")
	}
	if l.SecurityGroup != "" {
		at.Key("securityGroupId").Errorf("goes with targetGroupArn; a new load balancer gets a group of its own")
	}
	if at.Key("subnets").Set() {
		checkSubnets(at.Key("subnets"), l.Subnets)
	}
	for i, cidr := range l.AllowFrom {
		if prefix, err := netip.ParsePrefix(cidr); err != nil || !prefix.Addr().Is4() {
			at.Key("allowFrom").Index(i).Errorf("%.50q is not an IPv4 range; write it like 203.0.113.0/24", cidr)
		}
	}
}

func (a *App) check(at yamlfile.At) {
	checkPort(at.Key("port"), a.Port)
	if _, err := url.ParseRequestURI(a.HealthPath); err != nil || !strings.HasPrefix(a.HealthPath, "/") {
		at.Key("healthPath").Errorf("%.50q is not a path; write it like /healthz", a.HealthPath)
	}
	atLeast(at.Key("startLimit"), a.StartLimit, 30*time.Second)
}

func (a *TierAgent) check(at yamlfile.At) {
	// The URL is not quoted: one with a query may be signed, and so a secret.
	source, err := url.Parse(a.URL)
	if err != nil || !slices.Contains([]string{"s3", "https", "http"}, source.Scheme) || !strings.HasPrefix(a.URL, source.Scheme) || source.Host == "" || len(source.Path) < 2 ||
		!onlyOf(strings.ToLower(a.URL), lowerCase+digits+"-._~/%+:=") {
		at.Key("url").Errorf("must say where the spillway binary is, like s3://BUCKET/spillway or https://HOST/spillway, with no login, query or space")
	}
	if a.SHA256 = strings.ToLower(strings.TrimSpace(a.SHA256)); len(a.SHA256) != 64 || !onlyOf(a.SHA256, hexDigits) {
		at.Key("sha256").Errorf("must be the binary's 64-digit checksum, as sha256sum prints it")
	}
	checkPort(at.Key("healthPort"), a.HealthPort)
	if flush, err := url.Parse(a.FlushURL); a.FlushURL != "" && (err != nil || flush.Hostname() == "" || flush.Scheme != "http" && flush.Scheme != "https") {
		at.Key("flushUrl").Errorf("is not a URL; write it like http://127.0.0.1:8080/flush")
	}
}

const hexDigits = digits + "abcdef"

func checkPort(at yamlfile.At, port int) {
	if port < 1 || port > 65535 {
		at.Errorf("must be a port from 1 to 65535")
	}
}

func checkSubnets(at yamlfile.At, subnets []string) {
	for i, subnet := range subnets {
		resourceID(at.Index(i), subnet, "subnet")
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(subnets)))); distinct < 2 {
		at.Errorf("needs subnets in at least two zones: one zone's outage or Spot shortage would take the whole tier")
	} else if distinct < len(subnets) {
		at.Errorf("lists a subnet twice; remove one")
	}
}

func resourceID(at yamlfile.At, id, kind string) {
	if id == "" {
		at.Errorf("is missing; add it, like %s-0123456789abcdef0", kind)
	} else if hex, ok := strings.CutPrefix(id, kind+"-"); !ok || len(hex) != 8 && len(hex) != 17 || !onlyOf(hex, hexDigits) {
		at.Errorf("%.40q is not an id; write it like %s-0123456789abcdef0", id, kind)
	}
}

// resourceARN also keeps out braces and wildcards, which a template or a policy would interpret.
func resourceARN(at yamlfile.At, text, kind, example string) {
	parsed, err := arn.Parse(text)
	if err != nil || !strings.Contains(parsed.Resource, kind) || !onlyOf(strings.ToLower(text), lowerCase+digits+":/+=,.@_-") {
		at.Errorf("is not the right kind of ARN; write it like %s", example)
	}
}
