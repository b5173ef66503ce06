package main

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/barid/barid/api"
	"github.com/barid/barid/api/console"
	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/configs"
	"github.com/barid/barid/dispatcher"
	"github.com/barid/barid/dispatcher/mail"
	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/store"
)

// assemble hands the settings to the parts of the engine.
func assemble(cfg configs.Config, part role, db *store.Store, log *slog.Logger) (_ *dispatcher.Dispatcher, _ http.Handler, err error) {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	guard := outbound.Guard{Allow: cfg.Delivery.AllowNetworks}

	var mailer *mail.Mailer
	if cfg.SMTP.URL != nil {
		if mailer, err = mail.New(mail.Options{URL: cfg.SMTP.URL, From: cfg.SMTP.From, PublicURL: cfg.PublicURL}); err != nil {
			return nil, nil, err
		}
	}
	sending, err := dispatcher.New(dispatcher.Options{
		Store: db, RedisURL: cfg.RedisURL, Profiles: cfg.Profiles, Schedules: cfg.Schedules, Guard: guard,
		Proxy: cfg.Delivery.ProxyURL, UserAgent: "Barid/" + version(), Timeout: cfg.Delivery.Timeout,
		MaxInFlight: cfg.Delivery.MaxInFlight, Sockets: cfg.Delivery.Sockets, Retention: cfg.Retention,
		Mailer: mailer, Metrics: metrics, Log: log,
	})
	if err != nil {
		return nil, nil, err
	}
	service := ops.New(ops.Options{
		Store: db, AdminKey: cfg.AdminKey, PublicURL: cfg.PublicURL, APIVersion: cfg.APIVersion,
		Profiles: cfg.Profiles, DefaultProfile: cfg.DefaultProfile, Schedules: cfg.Schedules, Guard: guard,
		MaxInFlight: cfg.Delivery.MaxInFlight, MaxEndpoints: cfg.MaxEndpoints, Log: log,
	})
	serving := api.Options{Ops: service, Log: log, Metrics: metrics, WorkerOnly: part == roleWorker}
	if !serving.WorkerOnly {
		serving.Console, err = console.New(console.Options{Ops: service, PublicURL: cfg.PublicURL, OIDC: console.OIDC(cfg.OIDC), Log: log})
		if err != nil {
			return nil, nil, err
		}
	}
	return sending, api.New(serving), nil
}
