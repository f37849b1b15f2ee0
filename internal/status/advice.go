package status

import (
	"github.com/spillway/spillway/internal/backfill"
	"github.com/spillway/spillway/internal/controller"
	"github.com/spillway/spillway/internal/policy"
)

// kinds lists every kind of problem with the first thing to try. docs/operations.md has the rest.
var kinds = [...]struct{ kind, advice string }{
	{string(controller.ProblemSource), "Nothing scales in on a missing reading. Check the address, the credentials and the queue's name."},
	{string(controller.ProblemDoubtful), "The readings are still used. Check the brokers' redundancy state."},
	{string(controller.ProblemStretched), "Reactions are slower than configured. Lengthen the polling interval, or read fewer queues here."},
	{string(controller.ProblemCounts), "No change is made without fresh counts. Check the AWS credentials and permissions."},
	{string(controller.ProblemUnscalable), "Check the cluster, the service's name and its region."},
	{string(controller.ProblemConflict), "Something else also sets this count. Turn one of the two off."},
	{string(controller.ProblemChange), "It is tried again at each reading. Check permissions and quotas."},
	{string(controller.ProblemTier), "A Spot shortage would not be covered. Check the tier's names and permissions."},
	{string(controller.ProblemReload), "The previous configuration stays in force. Mend the file before the next restart."},
	{string(controller.ProblemState), "Pauses and learned rates would not survive a restart. Check the state file or table."},
	{string(controller.ProblemSetAside), "Damaged state was kept aside. Pause again whatever should be paused."},
	{string(controller.ProblemLease), "Nothing scales while no replica leads. Check the lease table and its permissions."},
	{string(controller.ProblemRecording), "Scaling goes on. Check the recording's disk."},
	{string(policy.TroubleUnknown), "The count can rise but not fall. Check that each target's signal is reported."},
	{string(policy.TroubleParked), "Someone set this service to 0. Set its count to 1 or more to hand it back."},
	{string(policy.TroubleAtMaximum), "The load asks for more tasks than are allowed. Raise the maximum, or look for slow consumers."},
	{string(policy.TroubleEgressOff), "More tasks would get no messages. Turn the queue's egress on."},
	{string(policy.TroubleStuck), "Scale-out is held back. Look at the consumers' logs, and at the message at the head of the queue."},
	{string(policy.TroubleNoGain), "Scale-out is held back. Look for what the tasks share, such as a database or a rate limit."},
	{string(policy.TroubleWaitTooShort), "Lengthen maxMessageWait, or raise the minimum if tasks are slow to start."},
	{string(backfill.TroubleAtMaximum), "Part of the Spot shortage is uncovered. Raise the On-Demand maximum."},
	{string(backfill.TroubleBlocked), "On-Demand cannot launch either. Check quotas, subnets and suspended processes."},
	{string(backfill.TroubleLaunch), "The fault is not a Spot shortage. Mend what the launch message names."},
	{string(backfill.TroubleSuspended), "Backfill cannot work around it. Resume the Auto Scaling process that the message names."},
}

func adviceOn(kind controller.ProblemKind) string {
	for _, k := range kinds {
		if k.kind == string(kind) {
			return k.advice
		}
	}
	return ""
}
