package fakedynamodb

import (
	_ "embed"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The expressions understood here name top-level attributes only:
//
//	condition: = <> < <= > >=, AND, OR, NOT, parentheses, attribute_exists, attribute_not_exists
//	update:    SET with + - and if_not_exists, REMOVE, ADD of a number
//
// Anything else is refused, never ignored.

//go:embed reserved.txt
var reservedText string

var (
	reserved     = sync.OnceValue(func() []string { return slices.Sorted(strings.FieldsSeq(reservedText)) })
	tokenPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[#:]?\w+|<>|<=|>=|\S`) })
)

const maxExpression = 4096

// Expressions are the parts of a request that are evaluated against an item.
type expressions struct {
	ConditionExpression       *string
	UpdateExpression          *string
	ExpressionAttributeNames  map[string]string
	ExpressionAttributeValues Item
}

// evaluate reports whether old meets the condition, and what the update makes of it.
func (e expressions) evaluate(old Item) (holds bool, updated Item, err error) {
	if e.ExpressionAttributeNames != nil && len(e.ExpressionAttributeNames) == 0 ||
		e.ExpressionAttributeValues != nil && len(e.ExpressionAttributeValues) == 0 {
		return false, nil, invalid("ExpressionAttributeNames and ExpressionAttributeValues must not be empty")
	}
	if err := e.ExpressionAttributeValues.validate(); err != nil {
		return false, nil, err
	}
	p := parser{expressions: e, old: old, updated: Item{}, used: map[string]bool{}}
	maps.Copy(p.updated, old)
	p.holds = true
	p.parse(e.ConditionExpression, func() { p.holds = p.or() })
	p.parse(e.UpdateExpression, p.update)
	if len(p.used) < len(e.ExpressionAttributeNames)+len(e.ExpressionAttributeValues) {
		p.fail("Value provided in ExpressionAttributeNames or ExpressionAttributeValues unused in expressions")
	}
	return p.holds, p.updated, p.err
}

// A parser evaluates as it reads, and keeps its first error.
type parser struct {
	expressions
	old, updated Item
	holds        bool
	tokens       []string
	used         map[string]bool
	err          error
}

func (p *parser) parse(text *string, rule func()) {
	if text == nil {
		return
	}
	if len(*text) > maxExpression {
		p.fail("Expression size has exceeded the maximum allowed size")
		return
	}
	p.tokens = tokenPattern().FindAllString(*text, -1)
	rule()
	if len(p.tokens) > 0 {
		p.syntaxError(p.tokens[0])
	}
}

func (p *parser) fail(message string) {
	if p.err == nil {
		p.err = invalid(message)
	}
	p.tokens = nil
}

func (p *parser) syntaxError(token string) { p.fail(`Syntax error; token: "` + token + `"`) }

func (p *parser) next() string {
	if len(p.tokens) == 0 {
		return "<EOF>"
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

// accept takes a keyword, whatever its case, or a sign.
func (p *parser) accept(word string) bool {
	if len(p.tokens) == 0 || !strings.EqualFold(p.tokens[0], word) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(sign string) {
	if !p.accept(sign) {
		p.syntaxError(p.next())
	}
}

// call takes a function's name, whose case matters, and its opening parenthesis.
func (p *parser) call(function string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != function {
		return false
	}
	p.next()
	p.expect("(")
	return true
}

func (p *parser) name() string {
	token := p.next()
	upper := strings.ToUpper(token)
	if token[0] == '#' {
		name, ok := p.ExpressionAttributeNames[token]
		if !ok {
			p.fail("An expression attribute name used in the document path is not defined; attribute name: " + token)
		}
		p.used[token] = true
		return name
	}
	if upper[0] < 'A' || upper[0] > 'Z' {
		p.syntaxError(token)
	} else if _, found := slices.BinarySearch(reserved(), upper); found {
		p.fail("Attribute name is a reserved keyword; reserved keyword: " + token)
	}
	return token
}

func (p *parser) operand() Value {
	if len(p.tokens) == 0 || p.tokens[0][0] != ':' {
		return p.old[p.name()]
	}
	token := p.next()
	value, ok := p.ExpressionAttributeValues[token]
	if !ok {
		p.fail("An expression attribute value used in expression is not defined; attribute value: " + token)
	}
	p.used[token] = true
	return value
}

func (p *parser) or() bool {
	result := p.and()
	for p.accept("OR") {
		result = p.and() || result
	}
	return result
}

func (p *parser) and() bool {
	result := p.test()
	for p.accept("AND") {
		result = p.test() && result
	}
	return result
}

func (p *parser) test() bool {
	switch {
	case p.accept("NOT"):
		return !p.test()
	case p.accept("("):
		defer p.expect(")")
		return p.or()
	case p.call("attribute_exists"):
		defer p.expect(")")
		return !p.old[p.name()].missing()
	case p.call("attribute_not_exists"):
		defer p.expect(")")
		return p.old[p.name()].missing()
	}
	left, sign, right := p.operand(), p.next(), p.operand()
	order, ordered := compare(left, right)
	switch sign {
	case "=":
		return equal(left, right)
	case "<>":
		return !equal(left, right)
	case "<":
		return ordered && order < 0
	case "<=":
		return ordered && order <= 0
	case ">":
		return ordered && order > 0
	case ">=":
		return ordered && order >= 0
	}
	p.syntaxError(sign)
	return false
}

func (p *parser) update() {
	clauses, targets := map[string]bool{}, map[string]bool{}
	for more := true; more; more = len(p.tokens) > 0 {
		clause := strings.ToUpper(p.next())
		if clauses[clause] {
			p.fail(`The "` + clause + `" section can only be used once in an update expression`)
		}
		clauses[clause] = true
		for more := true; more; more = p.accept(",") {
			name := p.name()
			if targets[name] {
				p.fail("Two document paths overlap with each other")
			} else if name == keyName {
				p.fail("Cannot update attribute " + name + ". This attribute is part of the key")
			}
			targets[name] = true
			p.action(clause, name)
		}
	}
}

func (p *parser) action(clause, name string) {
	switch clause {
	case "REMOVE":
		delete(p.updated, name)
	case "ADD":
		start := p.old[name]
		if start.missing() {
			start = Value{N: new("0")}
		}
		p.updated[name] = p.arithmetic((*big.Rat).Add, start, p.operand())
	case "SET":
		p.expect("=")
		value := p.term()
		if p.accept("+") {
			value = p.arithmetic((*big.Rat).Add, value, p.term())
		} else if p.accept("-") {
			value = p.arithmetic((*big.Rat).Sub, value, p.term())
		}
		p.updated[name] = value
	default:
		p.syntaxError(clause)
	}
}

func (p *parser) term() Value {
	if p.call("if_not_exists") {
		defer p.expect(")")
		value := p.old[p.name()]
		p.expect(",")
		if fallback := p.term(); value.missing() {
			return fallback
		}
		return value
	}
	value := p.operand()
	if value.missing() && p.holds {
		p.fail("The provided expression refers to an attribute that does not exist in the item")
	}
	return value
}

func (p *parser) arithmetic(op func(z, x, y *big.Rat) *big.Rat, a, b Value) Value {
	if a.N != nil && b.N != nil {
		return numberValue(op(new(big.Rat), a.number(), b.number()))
	}
	if p.holds {
		p.fail("An operand in the update expression has an incorrect data type")
	}
	return Value{}
}
