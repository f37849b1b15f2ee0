package fakedynamodb

import (
	"bytes"
	"math/big"
	"reflect"
	"strings"
)

// An Item is a set of attributes. It marshals to DynamoDB's JSON.
type Item map[string]Value

// A Value is an attribute of any type but the sets. The zero Value stands for a missing attribute.
type Value struct {
	S    *string `json:",omitzero"`
	N    *string `json:",omitzero"`
	B    []byte  `json:",omitzero"`
	BOOL *bool   `json:",omitzero"`
	NULL *bool   `json:",omitzero"`
	L    []Value `json:",omitzero"`
	M    Item    `json:",omitzero"`
}

func (v Value) missing() bool { return reflect.ValueOf(v).IsZero() }

// number is nil unless v is a number.
func (v Value) number() *big.Rat {
	if v.N == nil {
		return nil
	}
	n, _ := new(big.Rat).SetString(*v.N)
	return n
}

func numberValue(n *big.Rat) Value {
	digits, _ := n.FloatPrec()
	return Value{N: new(n.FloatString(digits))}
}

// compare orders two numbers, strings or binaries of one type.
func compare(a, b Value) (order int, ok bool) {
	switch {
	case a.N != nil && b.N != nil:
		return a.number().Cmp(b.number()), true
	case a.S != nil && b.S != nil:
		return strings.Compare(*a.S, *b.S), true
	case a.B != nil && b.B != nil:
		return bytes.Compare(a.B, b.B), true
	}
	return 0, false
}

func equal(a, b Value) bool {
	if order, ok := compare(a, b); ok {
		return order == 0
	}
	return !a.missing() && reflect.DeepEqual(a, b)
}

func (v Value) validate() error {
	if v.missing() {
		return invalid("Supplied AttributeValue is empty, or of a type that the sandbox lacks")
	}
	if v.N != nil && v.number() == nil {
		return invalid("A value provided cannot be converted into a number")
	}
	for _, element := range v.L {
		if err := element.validate(); err != nil {
			return err
		}
	}
	return v.M.validate()
}

func (item Item) validate() error {
	for _, v := range item {
		if err := v.validate(); err != nil {
			return err
		}
	}
	return nil
}

// size follows "DynamoDB item sizes and formats" in the developer guide.
func (item Item) size() (n int) {
	for name, v := range item {
		n += len(name) + v.size()
	}
	return n
}

func (v Value) size() int {
	switch {
	case v.S != nil:
		return len(*v.S)
	case v.N != nil:
		return (len(strings.Trim(*v.N, "-0."))+1)/2 + 1
	case v.B != nil:
		return len(v.B)
	case v.L != nil || v.M != nil:
		n := 3 + len(v.L) + len(v.M) + v.M.size()
		for _, element := range v.L {
			n += element.size()
		}
		return n
	}
	return 1
}
