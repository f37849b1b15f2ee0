// Package secret keeps passwords and tokens out of logs, and fetches those kept elsewhere.
package secret

// Text is a secret. Printing, logging or marshalling it shows only a mask.
type Text struct{ text *string } // a pointer, so that fmt cannot reach it through an unexported field

// New wraps a secret.
func New(text string) Text { return Text{&text} }

// Reveal returns the secret itself.
func (t Text) Reveal() string {
	if t.text == nil {
		return ""
	}
	return *t.text
}

func (Text) String() string { return "[secret]" }

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Text) UnmarshalText(text []byte) error {
	*t = New(string(text))
	return nil
}

// A Ref says where a secret is kept.
type Ref struct {
	Env            string `yaml:"env" doc:"Name of an environment variable."`
	File           string `yaml:"file" doc:"Path of a file. A final line break is not part of the secret."`
	SecretsManager string `yaml:"secretsManager" doc:"Name or ARN of a Secrets Manager secret."`
	SSM            string `yaml:"ssm" doc:"Name or ARN of an SSM parameter."`
	JSONKey        string `yaml:"jsonKey" doc:"Take this key from a secret that is a JSON object."`
}
