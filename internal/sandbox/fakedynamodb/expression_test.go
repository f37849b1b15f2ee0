package fakedynamodb

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func n(s string) Value { return Value{N: &s} }
func s(s string) Value { return Value{S: &s} }

// try evaluates against one item, defining just the placeholders that are used.
func try(condition, update string) (bool, Item, error) {
	var e expressions
	if condition != "" {
		e.ConditionExpression = &condition
	}
	if update != "" {
		e.UpdateExpression = &update
	}
	for name, value := range (Item{":nine": n("9"), ":ten": n("10.0"), ":text": s("10")}) {
		if strings.Contains(condition+update, name) {
			if e.ExpressionAttributeValues == nil {
				e.ExpressionAttributeValues = Item{}
			}
			e.ExpressionAttributeValues[name] = value
		}
	}
	if strings.Contains(condition+update, "#o") {
		e.ExpressionAttributeNames = map[string]string{"#o": "owner"}
	}
	return e.evaluate(Item{"id": s("k"), "a": n("10"), "owner": s("10")})
}

func TestConditions(t *testing.T) {
	for condition, want := range map[string]bool{
		"a = :ten": true, "a > :nine": true, "a<=:nine": false, "a = :text": false, "a >= :text": false, "#o = :text": true,
		"b = :ten": false, "b <> :ten": true, "b < :ten": false, "b = c": false,
		"attribute_exists(#o) and attribute_not_exists(b)": true,
		"a = :ten OR a = :nine AND b = :nine":              true,
		"(a = :ten OR a = :nine) AND b = :nine":            false,
		"NOT a = :nine AND b = :nine":                      false,
	} {
		if got, _, err := try(condition, ""); got != want || err != nil {
			t.Errorf("%s: got %v, %v", condition, got, err)
		}
	}
}

func TestUpdatesReadTheOldItem(t *testing.T) {
	_, got, err := try("", "SET a = a - :nine, b = a, c = if_not_exists(c, :nine) + :ten REMOVE #o ADD d :ten")
	want := Item{"id": s("k"), "a": n("1"), "b": n("10"), "c": n("19"), "d": n("10")}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestRefusedExpressions(t *testing.T) {
	for _, c := range []struct{ condition, update, want string }{
		{"Owner = :text", "", "reserved keyword"},
		{"a = :ten OR a = :other", "", "not defined"},
		{"#x = :ten", "", "not defined"},
		{"a = :ten a", "", "Syntax error"},
		{"a.b = :ten", "", "Syntax error"},
		{"ATTRIBUTE_EXISTS(a)", "", "Syntax error"},
		{"", "SET id = :text", "part of the key"},
		{"", "SET a = :ten REMOVE a", "overlap"},
		{"", "SET a = :ten SET b = :ten", "once"},
		{"", "SET a = b", "does not exist"},
		{"", "ADD #o :ten", "data type"},
	} {
		if _, _, err := try(c.condition, c.update); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v", c, err)
		}
	}
	if _, _, err := (expressions{ExpressionAttributeValues: Item{":v": n("1")}}).evaluate(nil); err == nil {
		t.Error("accepted an unused value")
	}
}

// FuzzNegation checks that NOT turns every condition that parses into its opposite.
func FuzzNegation(f *testing.F) {
	f.Add("a = :ten OR NOT attribute_exists(#o)", "SET b = a + :nine REMOVE a")
	f.Fuzz(func(t *testing.T, condition, update string) {
		_, _, _ = try("", update) // must not panic
		holds, _, err := try(condition, "")
		if err != nil || condition == "" || len(condition) > 4000 {
			return
		}
		if opposite, _, err := try("NOT ("+condition+")", ""); err != nil || opposite == holds {
			t.Errorf("%q is %v, and its negation %v, %v", condition, holds, opposite, err)
		}
	})
}
