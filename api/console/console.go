// Package console is the web UI for support staff and the portal for merchants.
//
// Pages are rendered on the server from the same operations that the REST API
// calls. Those check authority, so a page that hides a button is only being tidy.
package console

import (
	"context"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// Options configures the console.
type Options struct {
	Ops *ops.Service
	// PublicURL is the origin at which browsers reach Barid.
	PublicURL string
	OIDC      OIDC
	Log       *slog.Logger
}

const (
	home = "/console"

	// No script, style or image that is not one of our own files can take effect.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

	// maxFormBytes has room for a test event's payload with every byte escaped.
	maxFormBytes   = 4 * webhook.MaxPayloadBytes
	requestTimeout = 30 * time.Second
)

type console struct {
	ops       *ops.Service
	log       *slog.Logger
	cookies   cookies
	provider  *provider // nil without OIDC
	templates map[string]*template.Template
}

// New returns the handler of /console and everything under it.
func New(o Options) (http.Handler, error) {
	templates, err := parseTemplates()
	if err != nil {
		return nil, err
	}
	c := &console{ops: o.Ops, log: o.Log, cookies: cookies{secure: strings.HasPrefix(o.PublicURL, "https:")}, templates: templates}
	if o.OIDC.Issuer != "" {
		c.provider = &provider{OIDC: o.OIDC, redirectURL: o.PublicURL + callbackPath}
	}

	csrf := http.NewCrossOriginProtection()
	// Behind a proxy, the Host header may not be what the browser asked for.
	if err := csrf.AddTrustedOrigin(o.PublicURL); err != nil {
		return nil, fmt.Errorf("public_url: %w", err)
	}
	csrf.SetDenyHandler(c.public(func(*visit) error {
		return webhook.Forbidden("another site sent this request, so nothing was changed")
	}))
	return withHeaders(csrf.Handler(c.routes())), nil
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /console/assets/{name}", serveAsset)
	for pattern, handle := range map[string]handler{
		"GET " + signInPath:       showSignIn,
		"POST " + signInPath:      signInWithKey,
		"GET " + ops.LinkPath:     redeemLink,
		"GET /console/oidc/start": startOIDC,
		"GET " + callbackPath:     finishOIDC,
	} {
		mux.Handle(pattern, c.public(handle))
	}
	for pattern, handle := range map[string]handler{
		"GET /console":           showOverview,
		"GET /console/{$}":       showOverview,
		"GET /console/search":    search,
		"POST /console/pause":    setPaused(true),
		"POST /console/resume":   setPaused(false),
		"POST /console/sign-out": signOut,

		"GET /console/events":                  listEvents,
		"GET /console/events/{id}":             withID(showEvent),
		"GET /console/events/{id}/body":        withID(downloadBody),
		"POST /console/events/{id}/send":       withID(sendEvent),
		"GET /console/deliveries/{id}":         withID(showDelivery),
		"POST /console/deliveries/{id}/resend": withID(resend),

		"GET /console/endpoints":                       listEndpoints,
		"GET /console/endpoints/new":                   showNewEndpoint,
		"POST /console/endpoints":                      createEndpoint,
		"GET /console/endpoints/{id}":                  withID(showEndpoint),
		"GET /console/endpoints/{id}/edit":             withID(showEditEndpoint),
		"POST /console/endpoints/{id}":                 withID(updateEndpoint),
		"POST /console/endpoints/{id}/test":            withID(testEndpoint),
		"POST /console/endpoints/{id}/enable":          withID(enableEndpoint),
		"POST /console/endpoints/{id}/disable":         withID(disableEndpoint),
		"POST /console/endpoints/{id}/delete":          withID(deleteEndpoint),
		"POST /console/endpoints/{id}/rotate-secret":   withID(rotateSecret),
		"POST /console/endpoints/{id}/finish-rotation": withID(finishRotation),

		"GET /console/endpoints/{id}/recover":  withID(previewRecovery),
		"POST /console/endpoints/{id}/recover": withID(startRecovery),
		"GET /console/recoveries/{id}":         withID(showRecovery),
		"POST /console/recoveries/{id}/cancel": withID(cancelRecovery),

		"GET /console/accounts":                        listAccounts,
		"GET /console/accounts/{account}":              showAccount,
		"POST /console/accounts/{account}":             updateAccount,
		"POST /console/accounts/{account}/mute":        muteAccount,
		"POST /console/accounts/{account}/portal-link": makePortalLink,

		"GET /console/keys":                  listKeys,
		"POST /console/keys":                 createKey,
		"POST /console/keys/{id}/revoke":     withID(revokeKey),
		"GET /console/sessions":              listSessions,
		"POST /console/sessions/{id}/revoke": revokeSession,
		"GET /console/audit":                 listAudit,

		"/console/": func(*visit) error { return webhook.NotFound("there is no such page") },
	} {
		mux.Handle(pattern, c.public(signedIn(handle)))
	}
	return mux
}

// A handler answers a visit, or returns the error to show instead.
type handler func(*visit) error

// public serves a handler to anyone.
func (c *console) public(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		v := &visit{console: c, ctx: ctx, w: w, r: r, url: r.URL, Mode: webhook.Live}
		if err := r.ParseForm(); err != nil {
			v.fail(webhook.Malformed("the request is too large or cannot be read; check the address or shorten the input"))
		} else if err := handle(v); err != nil {
			v.fail(err)
		}
	})
}

// withID hands a handler the id in its path.
func withID[ID ~int64, P textID[ID]](handle func(*visit, ID) error) handler {
	return func(v *visit) error {
		var id ID
		if err := P(&id).UnmarshalText([]byte(v.r.PathValue("id"))); err != nil {
			return err
		}
		return handle(v, id)
	}
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		// With no-referrer, browsers would also blank the Origin that the CSRF check reads.
		h.Set("Referrer-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}
