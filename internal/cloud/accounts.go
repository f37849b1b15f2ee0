package cloud

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/spillway/spillway/internal/budget"
)

// An Identity is a region and a role there. The zero Identity is the process's own.
type Identity struct{ Region, RoleARN, ExternalID string }

// Accounts hands out SDK settings and request budgets. It outlives reloads, as credentials and budgets must.
type Accounts struct {
	base    aws.Config
	mu      sync.Mutex
	roles   map[Identity]aws.CredentialsProvider
	budgets map[budgetKey]*budget.Bucket
}

type budgetKey struct{ account, region, name string }

// NewAccounts starts from the process's own settings.
func NewAccounts(base aws.Config) *Accounts {
	base.APIOptions = append(slices.Clip(base.APIOptions), plainBody)
	return &Accounts{base: base, roles: map[Identity]aws.CredentialsProvider{}, budgets: map[budgetKey]*budget.Bucket{}}
}

// Base is the process's own settings, which may name no region.
func (a *Accounts) Base() aws.Config { return a.base.Copy() }

// ErrNoRegion is the error of an identity whose region is named nowhere.
var ErrNoRegion = errors.New("no AWS region is set; set AWS_REGION or AWS_DEFAULT_REGION, give the profile a region, or add the key region")

// Resolve fills in the default region, so that equal identities compare equal.
func (a *Accounts) Resolve(id Identity) Identity {
	id.Region = cmp.Or(id.Region, a.base.Region)
	return id
}

// Config returns the SDK settings of an identity. It makes no call.
func (a *Accounts) Config(id Identity) (aws.Config, error) {
	id = a.Resolve(id)
	config := a.base.Copy()
	if config.Region = id.Region; id.Region == "" {
		return config, ErrNoRegion
	}
	if id.RoleARN == "" {
		return config, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.roles[id] == nil {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), id.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.Duration = "spillway", time.Hour
			if id.ExternalID != "" {
				o.ExternalID = &id.ExternalID
			}
		})
		a.roles[id] = aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
	}
	config.Credentials = a.roles[id]
	return config, nil
}

// Budget returns our half of one of AWS's token buckets. Roles in one account and region share it, as they do at AWS.
func (a *Accounts) Budget(id Identity, name string, burst int, perSecond float64) *budget.Bucket {
	role, _ := arn.Parse(id.RoleARN) // no role is the process's own account
	key := budgetKey{role.AccountID, a.Resolve(id).Region, name}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.budgets[key] == nil {
		a.budgets[key] = budget.Half(burst, perSecond)
	}
	return a.budgets[key]
}

// NoRetries leaves retrying to the caller, so that every request is paid for from a budget.
func NoRetries(config aws.Config) aws.Config {
	config.Retryer, config.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0
	return config
}
