package stack

// The properties of the controller's own resources, under CloudFormation's names.

type ecsCluster struct{}

type fargateService struct {
	Cluster, TaskDefinition value
	LaunchType              string
	DesiredCount            int
	DeploymentConfiguration rollout
	NetworkConfiguration    struct{ AwsvpcConfiguration taskNetwork }
}

type rollout struct {
	MinimumHealthyPercent, MaximumPercent int
	DeploymentCircuitBreaker              circuitBreaker
}

type circuitBreaker struct{ Enable, Rollback bool }

type taskNetwork struct {
	Subnets        value
	SecurityGroups []value
	AssignPublicIP value `json:"AssignPublicIp"`
}

type taskDefinition struct {
	RequiresCompatibilities       []string
	NetworkMode                   string
	CPU                           string `json:"Cpu"`
	Memory                        string
	RuntimePlatform               runtimePlatform
	TaskRoleArn, ExecutionRoleArn value
	ContainerDefinitions          []containerDefinition
}

type runtimePlatform struct {
	Architecture          value `json:"CpuArchitecture"`
	OperatingSystemFamily string
}

type containerDefinition struct {
	Name                              string
	Image                             value
	Essential, ReadonlyRootFilesystem bool
	EntryPoint, Command               []value
	Secrets                           []containerSecret
	PortMappings                      []portMapping
	HealthCheck                       containerCheck
	LogConfiguration                  logConfiguration
}

type containerSecret struct {
	Name      string
	ValueFrom value
}

type portMapping struct{ ContainerPort int }

type containerCheck struct {
	Command                                 []string
	Interval, Timeout, Retries, StartPeriod int
}

type logConfiguration struct {
	LogDriver string
	Options   map[string]value
}

type logGroup struct{ RetentionInDays int }

type generatedSecret struct {
	Description          string
	GenerateSecretString secretRecipe
}

type secretRecipe struct {
	PasswordLength     int
	ExcludePunctuation bool
}

func (ecsCluster) resourceType() string      { return "AWS::ECS::Cluster" }
func (fargateService) resourceType() string  { return "AWS::ECS::Service" }
func (taskDefinition) resourceType() string  { return "AWS::ECS::TaskDefinition" }
func (logGroup) resourceType() string        { return "AWS::Logs::LogGroup" }
func (generatedSecret) resourceType() string { return "AWS::SecretsManager::Secret" }
