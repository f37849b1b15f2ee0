package stack

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	statusPort = 8080
	binaryPath = "/usr/bin/spillway" // in the image
)

// Controller returns the template of the controller itself: two Fargate tasks, their lease table and their role.
func Controller(d Deployment) (*Template, error) {
	if err := fitsFargate(d); err != nil {
		return nil, err
	}
	t := newTemplate("Spillway controller: two Fargate tasks, one of which leads")
	t.Parameters = map[string]parameter{
		"Image":          {Type: "String", Description: "The spillway image"},
		"Architecture":   {Type: "String", Description: "The image's processor", Default: new("X86_64"), AllowedValues: []string{"X86_64", "ARM64"}},
		"VpcId":          {Type: "AWS::EC2::VPC::Id", Description: "A VPC from which the brokers can be reached"},
		"Subnets":        {Type: "List<AWS::EC2::Subnet::Id>", Description: "Subnets in two or more zones, with a route to AWS's APIs"},
		"AssignPublicIp": {Type: "String", Description: "ENABLED for public subnets", Default: new("DISABLED"), AllowedValues: []string{"DISABLED", "ENABLED"}},
	}
	leases := t.add("StateTable", newTable("id"))
	taskRole, err := t.addTaskRole(d, leases)
	if err != nil {
		return nil, err
	}
	cluster := t.add("Cluster", ecsCluster{})
	service := fargateService{
		Cluster: cluster, TaskDefinition: t.addTask(d.Location, leases, taskRole), LaunchType: "FARGATE", DesiredCount: 2,
		DeploymentConfiguration: rollout{MinimumHealthyPercent: 100, MaximumPercent: 200, DeploymentCircuitBreaker: circuitBreaker{true, true}},
	}
	service.NetworkConfiguration.AwsvpcConfiguration = taskNetwork{ref{"Subnets"}, []value{t.addTaskSecurityGroup()}, ref{"AssignPublicIp"}}
	t.add("Service", service)
	t.Outputs["Cluster"] = output{"The cluster that the controller runs in", cluster}
	return t, nil
}

// fitsFargate refuses what a task with no files of its own could not do.
func fitsFargate(d Deployment) error {
	var errs []error
	if !strings.HasPrefix(d.Location, "ssm:") && !strings.HasPrefix(d.Location, "s3://") {
		errs = append(errs, errors.New("a Fargate task has no files, so say where it finds the configuration: --stored-at=ssm:NAME or --stored-at=s3://BUCKET/KEY"))
	}
	if state := d.Config.State; state.File != "" || state.Table != "" {
		errs = append(errs, errors.New("the stack has a state table of its own; remove state.file and state.table"))
	}
	for i := range d.Config.Services {
		for _, access := range d.Config.Logins(&d.Config.Services[i]) {
			for _, ref := range access.Secrets() {
				if ref.Env != "" || ref.File != "" {
					return errors.Join(append(errs, fmt.Errorf("the tasks will not have %s; keep that secret in secretsManager or ssm", cmp.Or(ref.Env, ref.File)))...)
				}
			}
		}
	}
	return errors.Join(errs...)
}

func (t *Template) addTaskRole(d Deployment, leases ref) (ref, error) {
	const dollar = "\x00" // no name holds one
	g := newGrants(d, home{"${AWS::Partition}", "${AWS::Region}", "${AWS::AccountId}", dollar})
	statements := g.statements("", func(resource string) value {
		if !strings.Contains(resource, "${") {
			return text(strings.ReplaceAll(resource, dollar, "$"))
		}
		return sub{text(strings.ReplaceAll(resource, dollar+"{", "${!"))}
	})
	state := allow(strings.Fields(keepState.actions), leases.att("Arn"))
	state.Sid = keepState.sid

	// IAM measures the policy once CloudFormation has filled it in.
	d.Region, d.Account = "ap-southeast-1", "123456789012"
	const stateRoom = 400
	if err := TooLarge(d.Policies()[""].Size() + stateRoom); err != nil {
		return ref{}, err
	}
	added := t.add("TaskRole", newRole("ecs-tasks.amazonaws.com", append(statements, state)...))
	t.Outputs["TaskRole"] = output{"The controller's role, for the roles that it assumes to trust", added.att("Arn")}
	return added, nil
}

func (t *Template) addTask(location string, leases, taskRole ref) ref {
	logs := t.add("Logs", logGroup{RetentionInDays: 30})
	t.keep(logs)
	token := t.add("Token", generatedSecret{"Lets spillway pause and resume change things", secretRecipe{PasswordLength: 48, ExcludePunctuation: true}})
	t.Outputs["Token"] = output{"The secret that holds SPILLWAY_TOKEN", token}
	t.Outputs["Logs"] = output{"The controller's log group", logs}

	launcher := t.add("ExecutionRole", newRole("ecs-tasks.amazonaws.com",
		allow([]string{"logs:CreateLogStream", "logs:PutLogEvents"}, logs.att("Arn")),
		allow([]string{"secretsmanager:GetSecretValue"}, token),
		allow([]string{"ecr:GetAuthorizationToken", "ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"}, text("*"))))

	listen := fmt.Sprint(":", statusPort)
	container := containerDefinition{
		Name: "spillway", Image: ref{"Image"}, Essential: true, ReadonlyRootFilesystem: true,
		EntryPoint:   texts([]string{binaryPath}),
		Command:      []value{text("run"), text("--config-file=" + location), sub{text("--state-table=${" + leases.Name + "}")}, text("--listen=" + listen)},
		Secrets:      []containerSecret{{"SPILLWAY_TOKEN", token}},
		PortMappings: []portMapping{{statusPort}},
		HealthCheck: containerCheck{
			// Over HTTP, since the health file cannot be written to a read-only root.
			Command:  []string{"CMD", binaryPath, "health", "--address=127.0.0.1" + listen},
			Interval: 10, Timeout: 5, Retries: 3, StartPeriod: 30,
		},
		LogConfiguration: logConfiguration{"awslogs", map[string]value{
			"awslogs-group": logs, "awslogs-region": ref{"AWS::Region"}, "awslogs-stream-prefix": text("spillway"),
			"mode": text("non-blocking"), // an outage of CloudWatch Logs must not stop scaling
		}},
	}
	return t.add("Task", taskDefinition{
		RequiresCompatibilities: []string{"FARGATE"}, NetworkMode: "awsvpc", CPU: "256", Memory: "512",
		RuntimePlatform: runtimePlatform{ref{"Architecture"}, "LINUX"},
		TaskRoleArn:     taskRole.att("Arn"), ExecutionRoleArn: launcher.att("Arn"), ContainerDefinitions: []containerDefinition{container},
	})
}

// addTaskSecurityGroup admits the members of a second group to the status port, and nobody else.
func (t *Template) addTaskSecurityGroup() ref {
	clients := t.add("ClientSecurityGroup", securityGroup{GroupDescription: "May reach the status port of Spillway", VpcID: ref{"VpcId"}})
	tasks := t.add("TaskSecurityGroup", securityGroup{
		GroupDescription: "Spillway controller", VpcID: ref{"VpcId"},
		SecurityGroupIngress: []ingress{{Protocol: "tcp", FromPort: statusPort, ToPort: statusPort, SourceGroup: clients}},
	})
	t.Outputs["ClientSecurityGroup"] = output{"Add this to whatever reads the status page or the metrics", clients}
	t.Outputs["TaskSecurityGroup"] = output{"The tasks' security group, for brokers to admit", tasks}
	return tasks
}
