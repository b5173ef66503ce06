package console

import (
	"encoding"
	"strconv"
	"strings"
	"time"

	"github.com/barid/barid/webhook"
)

// Field returns an input from the form or the address.
func (v *visit) Field(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

func (v *visit) checked(name string) bool { return v.Field(name) != "" }

// lines returns those of a text area that are not blank.
func (v *visit) lines(name string) (lines []string) {
	for line := range strings.Lines(v.Field(name)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// number returns nil for an empty field.
func (v *visit) number(name string) (*int, error) {
	if v.Field(name) == "" {
		return nil, nil
	}
	n, err := strconv.Atoi(v.Field(name))
	if err != nil {
		return nil, webhook.Invalid(name, "must be a whole number, or left empty")
	}
	return &n, nil
}

// A whenField is an input for a moment, which may be zero.
type whenField struct {
	Name, Label string
	At          time.Time
}

// A timeRange is the since and until of a form.
type timeRange struct{ Since, Until whenField }

func (v *visit) timeRange() (timeRange, error) {
	r := timeRange{whenField{Name: "since", Label: "From"}, whenField{Name: "until", Label: "Until"}}
	for _, f := range []*whenField{&r.Since, &r.Until} {
		if text := v.Field(f.Name); text != "" && f.At.UnmarshalText([]byte(text)) != nil {
			return r, webhook.Invalid(f.Name, "must be a time such as 2026-05-01T12:00:00Z")
		}
	}
	return r, nil
}

type textID[ID ~int64] interface {
	*ID
	encoding.TextUnmarshaler
}

// idField returns zero for an empty field.
func idField[ID ~int64, P textID[ID]](v *visit, name string) (id ID, err error) {
	if text := v.Field(name); text != "" {
		err = P(&id).UnmarshalText([]byte(text))
	}
	return id, err
}
