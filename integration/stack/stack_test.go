// Package stack_test passes the templates through cfn-lint and creates them in moto.
package stack_test

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/programs"
	"github.com/spillway/spillway/internal/cli"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/sandbox"
)

// templates prints every tier of every example, by the tier's name.
func templates(t *testing.T) map[string]string {
	files, _ := filepath.Glob("../../examples/*.yaml")
	all := map[string]string{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Contains(data, []byte("\nwebTiers:")) {
			continue
		}
		c, err := config.Parse(file, data)
		if err != nil {
			t.Fatal(err)
		}
		for _, tier := range c.WebTiers {
			if !tier.Existing {
				all[tier.Name] = stack(t, "--config-file="+file, "--tier="+tier.Name)
			}
		}
	}
	if all["shop"] == "" {
		t.Fatal("examples/web-tier.yaml gave no template")
	}
	return all
}

func stack(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if status := cli.Main(t.Context(), append([]string{"stack"}, args...), nil, &out, t.Output()); status != 0 {
		t.Fatalf("stack %v: exit status %d", args, status)
	}
	return out.String()
}

func lint(t *testing.T, templates map[string]string) {
	// Some packagings' launcher is broken, so the entry point is called through the Python beside moto.
	python := filepath.Join(filepath.Dir(programs.Find(t, "moto_server")), "python")
	cmd := exec.CommandContext(t.Context(), python, "-c", "import sys; from cfnlint.runner import main; sys.exit(main())")
	cmd.Dir, cmd.Env = t.TempDir(), sandbox.Environ("http://127.0.0.1:1")
	for name, template := range templates {
		if err := os.WriteFile(filepath.Join(cmd.Dir, name+".json"), []byte(template), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd.Args = append(cmd.Args, name+".json")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("cfn-lint: %v\n%s", err, out)
	}
}

func TestTiersPassLint(t *testing.T) { lint(t, templates(t)) }

// moto makes Query calls, which spares this module the EC2 and CloudFormation SDKs.
type moto struct {
	*testing.T
	url string
}

func (m moto) call(service, action string, pairs ...string) string {
	m.Helper()
	versions := map[string]string{"ec2": "2016-11-15", "cloudformation": "2010-05-15", "autoscaling": "2011-01-01", "elasticloadbalancing": "2015-12-01"}
	form := url.Values{"Action": {action}, "Version": {versions[service]}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return m.post(service, form.Encode(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
}

func (m moto) post(service, payload string, header http.Header) string {
	m.Helper()
	request, _ := http.NewRequestWithContext(m.Context(), http.MethodPost, m.url, strings.NewReader(payload))
	request.Header = header
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		m.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		m.Fatalf("%s: %s, %v: %.2000s", service, reply.Status, err, body)
	}
	return string(body)
}

func (m moto) field(name, reply string) string {
	m.Helper()
	match := regexp.MustCompile("<" + name + ">([^<]*)<").FindStringSubmatch(reply)
	if match == nil {
		m.Fatalf("no %s in %.2000s", name, reply)
	}
	return match[1]
}

// account creates what the examples take for granted, and swaps its ids for theirs.
func (m moto) account() *strings.Replacer {
	vpc := m.field("vpcId", m.call("ec2", "CreateVpc", "CidrBlock", "10.0.0.0/16"))
	subnet := func(zone, cidr string) string {
		return m.field("subnetId", m.call("ec2", "CreateSubnet", "VpcId", vpc, "AvailabilityZone", zone, "CidrBlock", cidr))
	}
	certificate := m.callJSON("acm", "CertificateManager.RequestCertificate", `{"DomainName": "shop.example.com"}`)
	return strings.NewReplacer(
		`"Protocol": "TLS"`, `"Protocol": "HTTPS"`, // moto knows no NLB listeners
		"arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555", regexp.MustCompile(`arn:[^"]*`).FindString(certificate),
		"vpc-0123456789abcdef0", vpc,
		"subnet-0123456789abcdef0", subnet("us-east-1a", "10.0.0.0/24"),
		"subnet-0123456789abcdef1", subnet("us-east-1b", "10.0.1.0/24"),
		"ami-0123456789abcdef0", m.field("imageId", m.call("ec2", "DescribeImages")),
		"sg-0123456789abcdef0", m.field("groupId", m.call("ec2", "CreateSecurityGroup", "VpcId", vpc, "GroupName", "lb", "GroupDescription", "lb")),
		"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/joined/0123456789abcdef",
		m.field("TargetGroupArn", m.call("elasticloadbalancing", "CreateTargetGroup", "Name", "joined", "VpcId", vpc, "Protocol", "HTTP", "Port", "3000")),
	)
}

func TestTiersAreCreatedInMoto(t *testing.T) {
	endpoint := programs.Moto(t)
	ids := moto{t, endpoint}.account()
	for name, template := range templates(t) {
		t.Run(name, func(t *testing.T) {
			m := moto{t, endpoint}
			m.create(name, ids.Replace(template))
			for _, group := range []string{name + "-on-demand", name + "-spot-1"} {
				reply := m.call("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1", group)
				if state := m.field("LifecycleState", reply); state != "InService" {
					t.Errorf("an instance of %s is %s", group, state)
				}
			}
		})
	}
}
