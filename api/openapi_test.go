package api

import (
	"bytes"
	"flag"
	"os"
	"regexp"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestCommittedDocumentIsWhatTheCodeServes(t *testing.T) {
	const file = "../docs/openapi.json"
	served, err := newReference(new(server).routes()).document()
	if err == nil && *update {
		err = os.WriteFile(file, served, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if committed, err := os.ReadFile(file); err != nil || !bytes.Equal(committed, served) {
		t.Errorf("%s is out of date (%v); run: go test ./api -update", file, err)
	}
}

func TestReferencePageHasEveryCallAndLinksOnlyWithinItself(t *testing.T) {
	routes := new(server).routes()
	page, err := newReference(routes).page()
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range routes {
		if !bytes.Contains(page, []byte(`id="`+r.name+`"`)) {
			t.Errorf("the page lacks %s %s", r.method, r.path)
		}
	}
	for _, link := range regexp.MustCompile(`(?:href|src)="([^"]*)"`).FindAllSubmatch(page, -1) {
		anchor, inside := bytes.CutPrefix(link[1], []byte("#"))
		if string(anchor) != "openapi.json" && (!inside || !bytes.Contains(page, []byte(`id="`+string(anchor)+`"`))) {
			t.Errorf("the link %s leads nowhere, or outside", link[1])
		}
	}
}
