// Package stack builds CloudFormation templates: a web tier, and the controller's own deployment.
package stack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// MaxBytes is the largest template that `aws cloudformation deploy` sends without an S3 bucket.
const MaxBytes = 51_200

// A Template is a CloudFormation template.
type Template struct {
	AWSTemplateFormatVersion string
	Description              string
	Parameters               map[string]parameter `json:",omitempty"`
	Resources                map[string]*resource
	Outputs                  map[string]output
}

type parameter struct {
	Type        string
	Description string
	Default     *string `json:",omitempty"`
	// AllowedValues is a closed set of choices.
	AllowedValues []string `json:",omitempty"`
}

type resource struct {
	Type                string
	DependsOn           []string `json:",omitempty"`
	DeletionPolicy      string   `json:",omitempty"`
	UpdateReplacePolicy string   `json:",omitempty"`
	Properties          properties
}

type properties interface{ resourceType() string }

type output struct {
	Description string
	Value       value
}

func newTemplate(description string) *Template {
	return &Template{AWSTemplateFormatVersion: "2010-09-09", Description: description, Resources: map[string]*resource{}, Outputs: map[string]output{}}
}

// add adds a resource, which is created after those that it refers to and those in after.
func (t *Template) add(name string, p properties, after ...ref) ref {
	r := &resource{Type: p.resourceType(), Properties: p}
	for _, earlier := range after {
		r.DependsOn = append(r.DependsOn, earlier.Name)
	}
	t.Resources[name] = r
	return ref{name}
}

// keep makes a resource outlive the stack. One from a first deployment that
// failed holds nothing, and would only be in the way of the second.
func (t *Template) keep(r ref) {
	t.Resources[r.Name].DeletionPolicy, t.Resources[r.Name].UpdateReplacePolicy = "RetainExceptOnCreate", "Retain"
}

// JSON returns the template, indented unless only the compact form is within MaxBytes.
func (t *Template) JSON() ([]byte, error) {
	var out bytes.Buffer
	for _, indent := range []string{"  ", ""} {
		out.Reset()
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", indent)
		if err := encoder.Encode(t); err != nil {
			if refused, ok := errors.AsType[dynamicText](err); ok {
				err = refused
			}
			return nil, err
		}
		if out.Len() <= MaxBytes {
			return out.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("the template takes %d bytes, and CloudFormation accepts %d; split the configuration", out.Len(), MaxBytes)
}

// A value is text, or something that CloudFormation turns into text.
type value interface{ isValue() }

type (
	// text is taken literally.
	text string
	// ssmValue is the value of a public SSM parameter at deployment.
	ssmValue string
	ref      struct {
		Name string `json:"Ref"`
	}
	getAtt struct {
		Path [2]string `json:"Fn::GetAtt"`
	}
	// sub replaces each ${Name} in its pattern.
	sub struct {
		Pattern text `json:"Fn::Sub"`
	}
	base64Of struct {
		Value value `json:"Fn::Base64"`
	}
)

func (text) isValue()     {}
func (ssmValue) isValue() {}
func (ref) isValue()      {}
func (getAtt) isValue()   {}
func (sub) isValue()      {}
func (base64Of) isValue() {}

func (r ref) att(name string) getAtt { return getAtt{[2]string{r.Name, name}} }

const dynamicReference = "{{resolve:"

// dynamicText is the error for text that CloudFormation would replace, and has no escape for.
type dynamicText string

func (d dynamicText) Error() string {
	return fmt.Sprintf("%.80q holds %s, which CloudFormation would replace; remove it", string(d), dynamicReference)
}

func (t text) MarshalText() ([]byte, error) {
	if strings.Contains(string(t), dynamicReference) {
		return nil, dynamicText(t)
	}
	return []byte(t), nil
}

func (s ssmValue) MarshalText() ([]byte, error) {
	return []byte(dynamicReference + "ssm:" + s + "}}"), nil
}

func texts(list []string) []value {
	values := make([]value, len(list))
	for i, item := range list {
		values[i] = text(item)
	}
	return values
}
