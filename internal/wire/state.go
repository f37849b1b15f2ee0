package wire

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/spillway/spillway/internal/cloud"
)

// probeTable reads the lease, which shows that the table does and has the right key.
func (w *build) probeTable(ctx context.Context) (string, error) {
	sdk, err := w.Accounts.Config(cloud.Identity{})
	if err != nil {
		return "", err
	}
	_, err = dynamodb.NewFromConfig(sdk).GetItem(ctx, &dynamodb.GetItemInput{
		TableName: &w.config.State.Table,
		Key:       map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "lease/" + w.config.State.Name}},
	})
	return "can be read", cloud.Brief(err)
}
