package console

import (
	"bytes"
	"context"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"path"

	"github.com/barid/barid/webhook"
)

// A page is the data of one file in templates/pages.
type page interface{ file() string }

var functions = template.FuncMap{
	"asset": assetPath, "accountPath": accountPath, "endpointPath": endpointPath, "eventPath": eventPath, "recoveryPath": recoveryPath,
	"text": exactText, "json": exactJSON, "clip": clip,
	"tone": toneOf, "label": label, "sentence": sentence, "condition": condition, "kind": kind, "answer": answer,
	"format": format, "action": action, "searchable": searchable,
	"count": count, "plural": plural, "percent": percent, "span": span, "milliseconds": milliseconds, "instant": instant, "utc": utc,
}

// parseTemplates joins each page with the layout and the shared parts.
func parseTemplates() (map[string]*template.Template, error) {
	shared, err := template.New("layout.html").Funcs(functions).ParseFS(files, "templates/*.html")
	if err != nil {
		return nil, err
	}
	pages, err := fs.Glob(files, "templates/pages/*.html")
	if err != nil {
		return nil, err
	}
	templates := map[string]*template.Template{}
	for _, name := range pages {
		if templates[path.Base(name)], err = template.Must(shared.Clone()).ParseFS(files, name); err != nil {
			return nil, err
		}
	}
	return templates, nil
}

func (v *visit) show(p page) error { return v.render(http.StatusOK, p) }

// render writes nothing unless the whole page could be made.
func (v *visit) render(status int, p page) error {
	v.Page = p
	var html bytes.Buffer
	if err := v.templates[p.file()].Execute(&html, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(revealReordering(html.Bytes())) // Nobody is left to tell.
	return nil
}

func (v *visit) redirect(location string) error {
	http.Redirect(v.w, v.r, location, http.StatusSeeOther)
	return nil
}

type problemPage struct{ *webhook.Problem }

func (problemPage) file() string { return "problem.html" }

// problem returns what the visitor may be told of an error, and logs the rest.
func (v *visit) problem(err error) *webhook.Problem {
	if p, ok := errors.AsType[*webhook.Problem](err); ok {
		return p
	}
	if !errors.Is(v.ctx.Err(), context.Canceled) {
		// The pattern, unlike the address, holds no token and no search text.
		v.log.ErrorContext(v.ctx, "console request failed", "route", v.r.Pattern, "err", err)
	}
	return webhook.Unavailable("this could not be finished; try again shortly, and if it was a change, check first whether it was made")
}

func (v *visit) fail(err error) {
	p := v.problem(err)
	v.Poll = 0
	if err := v.render(p.Status, problemPage{p}); err != nil {
		http.Error(v.w, v.problem(err).Detail, http.StatusInternalServerError)
	}
}

// refusal splits an error into bad input, which a page shows beside its form,
// and the rest.
func refusal(err error) (*webhook.Problem, error) {
	if p, ok := errors.AsType[*webhook.Problem](err); ok && p.Field != "" {
		return p, nil
	}
	return nil, err
}
