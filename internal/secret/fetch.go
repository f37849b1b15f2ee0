package secret

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Vault reads secrets that are kept in AWS.
type Vault interface {
	Secret(ctx context.Context, name string) (string, error)
	Parameter(ctx context.Context, name string) (string, error)
}

// Fetch reads the secret afresh. Its errors never quote it.
func (r Ref) Fetch(ctx context.Context, vault Vault) (Text, error) {
	var text, where string
	var err error
	switch {
	case r.Env != "":
		text, where = os.Getenv(r.Env), "the environment variable "+r.Env
	case r.File != "":
		text, err = readFile(r.File)
		where = "the secret file"
	case r.SecretsManager != "":
		text, err = vault.Secret(ctx, r.SecretsManager)
		where = "the secret " + r.SecretsManager
	default:
		text, err = vault.Parameter(ctx, r.SSM)
		where = "the parameter " + r.SSM
	}
	if err == nil && r.JSONKey != "" {
		text, err = field(text, r.JSONKey)
	}
	if err == nil && text == "" {
		err = errors.New("it is empty or not set")
	}
	if err != nil {
		return Text{}, fmt.Errorf("read %s: %w", where, err)
	}
	return New(text), nil
}

const maxFile = 64 << 10

func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if len(data) > maxFile {
		return "", fmt.Errorf("%s is larger than %d KiB", path, maxFile>>10)
	}
	return strings.TrimRight(string(data), "\r\n"), err
}

func field(object, key string) (string, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(object), &fields) != nil {
		return "", errors.New("jsonKey is set, but it is not a JSON object")
	}
	var text string
	var digits json.Number
	if json.Unmarshal(fields[key], &text) != nil && json.Unmarshal(fields[key], &digits) != nil {
		return "", fmt.Errorf("it has no text under the key %q", key)
	}
	return text + digits.String(), nil
}
