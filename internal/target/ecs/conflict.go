package ecs

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/spillway/spillway/internal/await"
	"github.com/spillway/spillway/internal/budget"
	"github.com/spillway/spillway/internal/cloud"
)

func (f *Fleet) conflictLoop(ctx context.Context) {
	told := false
	for wait := time.Duration(0); await.Time(ctx, wait); wait = f.settings.ConflictInterval {
		// Scaling works without this permission, so its lack is said once and is no problem.
		if err := f.FindConflicts(ctx); err != nil && ctx.Err() == nil && !told {
			told = true
			f.log.Info("cannot tell whether Application Auto Scaling controls the same services", "error", err)
		}
	}
}

const maxTargetPages = 1000

// FindConflicts marks the services that Application Auto Scaling also controls.
func (f *Fleet) FindConflicts(ctx context.Context) error {
	controlled := map[string]bool{}
	pages := scaling.NewDescribeScalableTargetsPaginator(f.scaling, &scaling.DescribeScalableTargetsInput{ServiceNamespace: types.ServiceNamespaceEcs})
	for n := 0; pages.HasMorePages() && n < maxTargetPages; n++ {
		if err := f.conflicts.Wait(ctx, budget.Routine); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, f.settings.RequestTimeout)
		page, err := pages.NextPage(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("application-autoscaling:DescribeScalableTargets: %w", cloud.Brief(err))
		}
		for _, target := range page.ScalableTargets {
			s := target.SuspendedState
			controlled[aws.ToString(target.ResourceId)] = s == nil ||
				!aws.ToBool(s.DynamicScalingInSuspended) || !aws.ToBool(s.DynamicScalingOutSuspended) || !aws.ToBool(s.ScheduledScalingSuspended)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.byName {
		s.conflict = controlled["service/"+s.cluster+"/"+s.service]
	}
	return nil
}
