package api

import (
	"bytes"
	_ "embed" // for the page's template
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"slices"
	"sync"
)

//go:embed reference.html
var referenceHTML string

// reference is the OpenAPI document and its page for people, made on first use.
type reference struct {
	document, page func() ([]byte, error)
}

func newReference(routes []route) reference {
	return reference{
		document: sync.OnceValues(func() ([]byte, error) {
			text, err := json.MarshalIndent(describeAPI(routes).OpenAPI, "", "  ")
			return append(text, '\n'), err
		}),
		page: sync.OnceValues(func() ([]byte, error) { return renderReference(routes) }),
	}
}

func (r reference) serveDocument(w http.ResponseWriter, _ *http.Request) {
	serveMade(w, typeJSON[0], r.document)
}

func (r reference) servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	serveMade(w, "text/html; charset=utf-8", r.page)
}

func serveMade(w http.ResponseWriter, contentType string, made func() ([]byte, error)) {
	body, err := made()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body) // The caller has gone.
}

func renderReference(routes []route) ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{
		"base": path.Base, "has": slices.Contains[[]string], "text": fmt.Sprint,
	}).Parse(referenceHTML)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = page.Execute(&text, describeAPI(routes))
	return text.Bytes(), err
}
