package programs

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/spillway/spillway/internal/sandbox"
)

// Table creates a DynamoDB table with the key "id" at an emulator, and returns a client for it.
func Table(t testing.TB, endpoint, name string) *dynamodb.Client {
	t.Helper()
	client := dynamodb.NewFromConfig(sandbox.Config(endpoint))
	_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName:            &name,
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("id"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("id"), AttributeType: types.ScalarAttributeTypeS}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return client
}
