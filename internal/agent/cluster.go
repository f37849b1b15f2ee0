package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/smithy-go"
)

// A cluster is left by setting the container instance to DRAINING, and is done when no task runs there.
type cluster struct {
	api *ecs.Client
	ref
}

// askECSAgent returns the container instance that this instance is.
func (a *Agent) askECSAgent(ctx context.Context) (ref, error) {
	var about struct{ Cluster, ContainerInstanceArn string }
	err := send(ctx, a.direct, http.MethodGet, strings.TrimRight(a.ECSAgentURL, "/")+"/v1/metadata", nil, func(reply *http.Response) error {
		return json.NewDecoder(reply.Body).Decode(&about)
	})
	if err == nil && about.ContainerInstanceArn == "" {
		err = errors.New("it has not joined a cluster yet")
	}
	if err != nil {
		return ref{}, fmt.Errorf("ask the ECS agent: %w", err)
	}
	return ref{kindCluster, about.ContainerInstanceArn, about.Cluster}, nil
}

func (cluster) describe(context.Context, *traits) error { return nil }

func (c cluster) look(ctx context.Context, _ self, _ traits) (v view, err error) {
	out, err := c.api.DescribeContainerInstances(ctx, &ecs.DescribeContainerInstancesInput{Cluster: &c.Cluster, ContainerInstances: []string{c.Name}})
	if err != nil {
		return v, err
	}
	for _, instance := range out.ContainerInstances {
		if active := aws.ToString(instance.Status) == "ACTIVE"; active || instance.RunningTasksCount+instance.PendingTasksCount > 0 {
			v.note(target{ID: c.Name}, true, false, !active)
		}
	}
	return v, nil
}

func (c cluster) leave(ctx context.Context, targets []target) error {
	return c.set(ctx, targets[0], types.ContainerInstanceStatusDraining)
}

func (c cluster) join(ctx context.Context, targets []target) error {
	return c.set(ctx, targets[0], types.ContainerInstanceStatusActive)
}

func (c cluster) set(ctx context.Context, t target, status types.ContainerInstanceStatus) error {
	out, err := c.api.UpdateContainerInstancesState(ctx, &ecs.UpdateContainerInstancesStateInput{Cluster: &c.Cluster, ContainerInstances: []string{t.ID}, Status: status})
	if err == nil && len(out.Failures) > 0 {
		return &smithy.GenericAPIError{Code: aws.ToString(out.Failures[0].Reason), Message: "container instance " + t.ID}
	}
	return err
}
