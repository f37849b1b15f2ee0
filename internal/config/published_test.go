package config_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/yamlfile"
)

var update = flag.Bool("update", false, "rewrite the schema and the reference from the types")

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheSchemaAndTheReferenceMatchTheTypes(t *testing.T) {
	const page, mark = "../../docs/configuration.md", "<!-- The rest is generated: go test ./internal/config -update -->\n"
	schema, err := config.Schema()
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(read(t, page), mark)
	for path, want := range map[string]string{"../../docs/configuration.schema.json": string(schema), page: prose + mark + yamlfile.Reference[config.Config]()} {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if read(t, path) != want {
			t.Errorf("%s is out of date; run: go test ./internal/config -update", path)
		}
	}
}

func TestTheExamplesAreValidAndFitTheSchema(t *testing.T) {
	var schema jsonschema.Schema
	text, err := config.Schema()
	if err = errors.Join(err, json.Unmarshal(text, &schema)); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return err
		}
		return resolved.Validate(document)
	}
	_, inReadme, _ := strings.Cut(read(t, "../../README.md"), "```yaml\n")
	inReadme, _, _ = strings.Cut(inReadme, "```")
	examples := map[string]string{"the old scaler's": clean, "the README's": inReadme}
	paths, _ := filepath.Glob("../../examples/*.yaml")
	for _, path := range paths {
		if filepath.Base(path) != "alerts.yaml" { // Prometheus's rules
			examples[path] = read(t, path)
		}
	}
	for name, text := range examples {
		if _, err := config.Parse(name, []byte(text)); err != nil {
			t.Error(err)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, wrong := range []string{edit(t, "queueName", "queue"), edit(t, ": 40", ": -1")} {
		if validate(wrong) == nil {
			t.Errorf("the schema accepts:\n%s", wrong)
		}
	}
}
