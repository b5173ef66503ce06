package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// A visit is one request. It is also the dot of the page's template.
type visit struct {
	*console
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request
	// url is the address of the page that is shown.
	url *url.URL

	// Caller is zero until the session is checked.
	Caller ops.Caller
	// Mode is the one in the address, unless it is pinned.
	Mode    webhook.Mode
	pinned  bool
	Sending store.Sending
	Page    page
	// Poll is how soon the script should fetch the page again, if at all.
	Poll time.Duration
}

const (
	pollBusy = 500 * time.Millisecond // while a result is about to arrive
	pollIdle = 5 * time.Second
)

func (v *visit) SignedIn() bool { return v.Caller.Session != 0 }
func (v *visit) Staff() bool    { return v.Caller.Account == "" }
func (v *visit) Admin() bool    { return v.Caller.May(ops.Administer) }
func (v *visit) Manages() bool  { return v.Caller.May(ops.Manage) }
func (v *visit) InTest() bool   { return v.Mode == webhook.Test }

// Modes returns the modes that the caller can reach.
func (v *visit) Modes() []webhook.Mode {
	if v.Caller.Mode != "" {
		return []webhook.Mode{v.Caller.Mode}
	}
	return []webhook.Mode{webhook.Live, webhook.Test}
}

// Link returns a path with pairs of query parameters, in the present mode.
func (v *visit) Link(path string, pairs ...string) string { return link(v.Mode, path, pairs...) }

// link leaves out empty parameters, and live mode.
func link(mode webhook.Mode, path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if mode == webhook.Test {
		query.Set("mode", string(mode))
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// pin gives a page the mode of the event or endpoint that it is about.
func (v *visit) pin(mode webhook.Mode) { v.Mode, v.pinned = mode, true }

// Switch returns the same page in a mode, or else the list that it belongs to.
func (v *visit) Switch(mode webhook.Mode) string {
	if v.pinned {
		return link(mode, v.Section().Path)
	}
	var pairs []string
	for name, values := range v.url.Query() {
		if name != "mode" && name != "cursor" {
			pairs = append(pairs, name, values[0])
		}
	}
	return link(mode, v.url.EscapedPath(), pairs...)
}

// Query returns what was searched for.
func (v *visit) Query() string { return v.Field("q") }

// A section is an entry of the navigation.
type section struct{ Name, Icon, Path string }

// Sections returns those that the caller can use.
func (v *visit) Sections() []section {
	events, endpoints := section{"Events", "events", "/console/events"}, section{"Endpoints", "endpoints", "/console/endpoints"}
	audit := section{"Audit log", "audit", "/console/audit"}
	if !v.Staff() {
		return []section{endpoints, events, {"Account", "accounts", accountPath(v.Caller.Account)}, audit}
	}
	list := []section{{"Overview", "overview", home}, events, endpoints, {"Accounts", "accounts", "/console/accounts"}}
	if v.Admin() {
		list = append(list, section{"API keys", "keys", "/console/keys"}, section{"Sessions", "sessions", "/console/sessions"})
	}
	return append(list, audit)
}

// Section returns the one that holds the page, if any does.
func (v *visit) Section() section {
	path := strings.Replace(strings.TrimSuffix(v.url.Path, "/"), "/console/recoveries", "/console/endpoints", 1)
	for _, s := range v.Sections() {
		if path == s.Path || s.Path != home && strings.HasPrefix(path, s.Path+"/") {
			return s
		}
	}
	return section{}
}

// SpansModes reports whether the page shows live and test things together, so
// that the switch would mislead.
func (v *visit) SpansModes() bool {
	switch v.Page.(type) {
	case keysPage, sessionsPage, auditPage, searchPage, accountsPage, problemPage:
		return v.Caller.Mode == ""
	default:
		return false
	}
}

func eventPath(id webhook.EventID) string       { return "/console/events/" + id.String() }
func endpointPath(id webhook.EndpointID) string { return "/console/endpoints/" + id.String() }
func recoveryPath(id webhook.RecoveryID) string { return "/console/recoveries/" + id.String() }
func accountPath(id webhook.AccountID) string   { return "/console/accounts/" + string(id) }

// A pager holds the links to other parts of a list. Either may be empty.
type pager struct{ Newest, Older string }

const pageRows = 25

func (v *visit) paging() store.Paging {
	return store.Paging{Limit: pageRows, Cursor: webhook.Cursor(v.Field("cursor"))}
}

func (v *visit) pager(next *webhook.Cursor) (p pager) {
	query := v.url.Query()
	if query.Has("cursor") {
		query.Del("cursor")
		p.Newest = v.url.EscapedPath() + "?" + query.Encode()
	}
	if next != nil {
		query.Set("cursor", string(*next))
		p.Older = v.url.EscapedPath() + "?" + query.Encode()
	}
	return p
}
