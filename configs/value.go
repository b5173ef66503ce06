package configs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxListItems = 1000
	maxErrors    = 10
)

// A value is text as someone wrote it, and where.
type value struct {
	node   *yaml.Node
	key    string // dotted; empty for a whole file
	source string // a file or a variable
	line   int    // 0 for a variable's bare text
}

func fromEnvironment(key, text string) value {
	return value{node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, key: key, source: variable(key)}
}

// child returns a member of v or, with no name, an item.
func (v value) child(name string, node *yaml.Node) value {
	c := value{node: node, key: strings.Trim(v.key+"."+name, "."), source: v.source, line: node.Line}
	if node.Alias != nil {
		c.node = node.Alias
	}
	return c
}

func (v value) errorf(format string, args ...any) error {
	where := v.source
	if v.line > 0 {
		where = fmt.Sprint(where, ":", v.line)
	}
	if v.key != "" {
		where += ": " + v.key
	}
	return fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...))
}

// blank reports a key with nothing after it, which is as good as absent.
func (v value) blank() bool { return v.node.ShortTag() == "!!null" && !v.swallowed() }

// swallowed reports unquoted text that YAML took, for its leading ! or &, as
// markup and not as the value.
func (v value) swallowed() bool {
	return v.node.Style&yaml.TaggedStyle != 0 && v.node.Tag != "!!str" || v.node.Anchor != "" && v.node.ShortTag() == "!!null"
}

func (v value) text() (string, error) {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		return "", v.errorf("write one value here, in quotes if it holds brackets or a colon")
	case v.swallowed():
		return "", v.errorf("put a value that starts with ! or & in quotes")
	}
	// Secrets from files and vaults often end in a newline.
	return strings.TrimSpace(v.node.Value), nil
}

// items reads a YAML list, or text with commas.
func (v value) items() ([]value, error) {
	var items []value
	switch v.node.Kind {
	case yaml.SequenceNode:
		for _, node := range v.node.Content {
			items = append(items, v.child("", node))
		}
	case yaml.ScalarNode:
		text, err := v.text()
		if err != nil {
			return nil, err
		}
		for part := range strings.SplitSeq(text, ",") {
			if strings.TrimSpace(part) != "" {
				items = append(items, v.child("", &yaml.Node{Kind: yaml.ScalarNode, Value: part, Line: v.line}))
			}
		}
	default:
		return nil, v.errorf("write a list here, such as [a, b]")
	}
	if len(items) > maxListItems {
		return nil, v.errorf("list at most %d items", maxListItems)
	}
	return items, nil
}

// pastName matches from the first character that no key has. What follows may
// be a secret, as in admin_key=..., so errors leave it out.
var pastName = regexp.MustCompile(`(?s)([^\pL\pN_.-]).*`)

// eachMember visits the members of a mapping and gathers the first few errors.
func (v value) eachMember(visit func(name string, member value) error) error {
	if v.blank() {
		return nil
	}
	if v.node.Kind != yaml.MappingNode {
		return v.errorf("expected lines of `key: value`, with a space after the colon")
	}
	var errs []error
	for i := 0; i < len(v.node.Content) && len(errs) < maxErrors; i += 2 {
		key := v.node.Content[i]
		member := v.child(pastName.ReplaceAllString(key.Value, "…"), v.node.Content[i+1])
		member.line = key.Line
		if err := visit(key.Value, member); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// A parser reads one piece of text. Its error says what would be right.
type parser[T any] func(text string) (T, error)

// one stores a single value.
func one[T any](dst *T, parse parser[T]) func(value) error {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if *dst, err = parse(text); err != nil {
			return v.errorf("%v", err)
		}
		return nil
	}
}

// optional stores a single value, for which empty text means none.
func optional[T any](dst *T, parse parser[T]) func(value) error {
	return one(dst, func(text string) (none T, _ error) {
		if text == "" {
			return none, nil
		}
		return parse(text)
	})
}

// list stores any number of values.
func list[T any](dst *[]T, parse parser[T]) func(value) error {
	return func(v value) error {
		items, err := v.items()
		for _, item := range items {
			var parsed T
			if err := one(&parsed, parse)(item); err != nil {
				return err
			}
			*dst = append(*dst, parsed)
		}
		return err
	}
}
