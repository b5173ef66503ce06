package configs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readYAML returns what a file writes for each of the settings, unread.
func readYAML(source string, text []byte, settings []setting) (map[string]value, error) {
	root, err := parseYAML(source, text)
	if err != nil {
		return nil, err
	}
	return root.find(settings)
}

// anchorName is the one thing that the YAML parser quotes from its input: an
// unquoted secret that starts with *.
var anchorName = regexp.MustCompile(`'.*' referenced`)

func parseYAML(source string, text []byte) (value, error) {
	root := value{source: source, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			why := anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "after *")
			if !strings.HasPrefix(why, "line ") {
				why = fmt.Sprintf("line %d: %s", faultyLine(text), why)
			}
			return root, fmt.Errorf("%s: not valid YAML: %s; save it as UTF-8, indent with spaces, and quote values that hold punctuation", source, why)
		}
		next := root.child("", document.Content[0])
		if next.blank() {
			continue
		}
		if !root.blank() {
			return root, next.errorf("a second YAML document starts here; remove the --- above it")
		}
		root = next
	}
}

// faultyLine finds a fault that the parser does not place: one on the first
// line, a bad byte or an unknown alias. The text is sound up to that line.
func faultyLine(text []byte) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		err := yaml.Unmarshal(bytes.Join(lines[:i+1], nil), new(yaml.Node))
		return err != nil && !strings.HasPrefix(err.Error(), "yaml: line ")
	})
}

// find returns the values that the mapping v holds for the settings, by their
// keys. A key's words may be nested or joined with dots. Any other key is an
// error, and so is one given twice.
func (v value) find(settings []setting) (map[string]value, error) {
	found := map[string]value{}
	var walk func(section value, prefix string) error
	walk = func(section value, prefix string) error {
		return section.eachMember(func(name string, member value) error {
			key := prefix + name
			if first, ok := found[key]; ok {
				return member.errorf("already set on line %d; keep one", first.line)
			}
			if slices.ContainsFunc(settings, func(s setting) bool { return s.key == key }) {
				if !member.blank() {
					found[key] = member
				}
				return nil
			}
			if len(namesUnder(key+".", settings)) > 0 {
				return walk(member, key+".")
			}
			return member.errorf("unknown key; the keys here are %s", strings.Join(namesUnder(prefix, settings), ", "))
		})
	}
	return found, walk(v, "")
}

// namesUnder lists the words that can follow prefix in a key.
func namesUnder(prefix string, settings []setting) []string {
	var names []string
	for _, s := range settings {
		if rest, ok := strings.CutPrefix(s.key, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
