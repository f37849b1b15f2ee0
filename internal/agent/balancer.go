package agent

import (
	"context"
	"net/netip"
	"path"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/spillway/spillway/internal/cloud"
)

// A balancer sends work to the instance: a target group, a Classic load balancer or an ECS cluster.
type balancer interface {
	// describe fills in as much as it can.
	describe(context.Context, *traits) error
	look(context.Context, self, traits) (view, error)
	leave(context.Context, []target) error
	join(context.Context, []target) error
}

// A ref names a balancer.
type ref struct {
	Kind    kind   `json:"kind"`
	Name    string `json:"name"`              // for a cluster, the ARN of the container instance
	Cluster string `json:"cluster,omitempty"` // its name
}

type kind string

const (
	kindTargetGroup kind = "target group"
	kindClassic     kind = "Classic load balancer"
	kindCluster     kind = "ECS cluster"
)

func refsOf(targetGroups, classics []string) []ref {
	var refs []ref
	for _, arn := range targetGroups {
		refs = append(refs, ref{Kind: kindTargetGroup, Name: arn})
	}
	for _, name := range classics {
		refs = append(refs, ref{Kind: kindClassic, Name: name})
	}
	return refs
}

// presumed is the target that an instance most likely is, for when the balancer cannot be asked.
func (r ref) presumed(instanceID string) []target {
	if r.Kind == kindCluster {
		return []target{{ID: r.Name}}
	}
	return []target{{ID: instanceID}}
}

// nobody is the id of no instance. A call that names it shows whether IAM allows the call, and changes nothing.
const nobody = "i-00000000000000000"

func (r ref) nobody() []target {
	if r.Kind == kindCluster {
		return []target{{ID: path.Dir(r.Name) + "/00000000000000000000000000000000"}}
	}
	return []target{{ID: nobody}}
}

// A target is one registration of the instance.
type target struct {
	ID   string `json:"id"`
	Port int32  `json:"port,omitempty"`
	Zone string `json:"zone,omitempty"` // "all" for an address outside the group's VPC
}

// self is how a balancer may know the instance.
type self struct {
	id        string
	addresses map[netip.Addr]string // to their VPC
}

// traits are a balancer's settings, as far as they bear on a drain.
type traits struct {
	delay      time.Duration
	delayKnown bool
	vpc        string
	network    bool // an NLB's
	cuts       bool // connections to a target that fails its health check
}

// A view is the instance's standing with a balancer.
type view struct {
	active, draining []target
	healthy          bool // this instance
	others           int  // healthy targets on other instances
	size             int
}

func (v view) gone() bool { return len(v.active)+len(v.draining) == 0 }
func (v view) last() bool { return v.healthy && v.others == 0 }

// note counts one target in.
func (v *view) note(t target, mine, healthy, draining bool) {
	v.size++
	switch {
	case mine && draining:
		v.draining = append(v.draining, t)
	case mine:
		v.active, v.healthy = append(v.active, t), v.healthy || healthy
	case healthy:
		v.others++
	}
}

type clients struct {
	config aws.Config
	groups *autoscaling.Client
}

// newClients turns the SDK's retries off: persist does them, to the drain's deadline.
func newClients(config aws.Config) *clients {
	config = cloud.NoRetries(config)
	return &clients{config, autoscaling.NewFromConfig(config)}
}

func (c *clients) balancer(r ref) balancer {
	switch r.Kind {
	case kindClassic:
		return classic{elb.NewFromConfig(c.config), r.Name}
	case kindCluster:
		return cluster{ecs.NewFromConfig(c.config), r}
	}
	return targetGroup{elbv2.NewFromConfig(c.config), r.Name}
}
