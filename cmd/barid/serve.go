package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/cmd/barid/cli"
	"github.com/barid/barid/configs"
	"github.com/barid/barid/store"
)

// role is the part of the engine that a process runs.
type role string

const (
	roleAll    role = "all"
	roleAPI    role = "api"
	roleWorker role = "worker"
)

// drainTimeout is how long a stop waits for the requests under way.
const drainTimeout = 10 * time.Second

func newServeCommand() *cobra.Command {
	file, part := "", roleAll
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the engine",
		Long: "Run the engine. With no settings it keeps everything in ./barid-data and needs nothing else.\n" +
			"Each setting is also a variable: delivery.timeout is BARID_DELIVERY_TIMEOUT.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := configs.Load(file)
			if err != nil {
				return err
			}
			log := slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: cfg.LogLevel}))
			return serve(cmd.Context(), cfg, part, log, func(net.Addr) {})
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "a YAML `file` of settings")
	cli.ChoiceFlag(cmd, &part, "role", "api takes requests, worker sends webhooks, and all does both (default all)", roleAll, roleAPI, roleWorker)
	return cmd
}

// serve runs the engine until ctx ends, then stops it gracefully.
func serve(ctx context.Context, cfg configs.Config, part role, log *slog.Logger, listening func(net.Addr)) (err error) {
	if part != roleAll && cfg.DatabaseURL == "" {
		return fmt.Errorf("--role %s shares its work with other processes, so it needs database_url and redis_url", part)
	}
	// The live heap is a few megabytes, so the collector would run every few hundred
	// events. Counting these pages, which are never touched, gives it room.
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)

	if err := cfg.EnsureKeys(); err != nil {
		return err
	}
	db, err := store.Open(ctx, store.Options{DatabaseURL: cfg.DatabaseURL, DataDir: cfg.DataDir, EncryptionKey: cfg.EncryptionKey, Log: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with the listen setting (BARID_LISTEN)", err)
	}
	defer listener.Close()
	cfg.PublicURL = cmp.Or(cfg.PublicURL, urlOf(listener.Addr()))

	sending, handler, err := assemble(cfg, part, db, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sending.Close()) }()

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return serveHTTP(ctx, listener, handler, log) })
	if part != roleAPI {
		running.Go(func() error { return sending.Work(ctx) })
	}
	log.InfoContext(ctx, "listening", "addr", listener.Addr().String(), "role", part, "version", version(), "url", cfg.PublicURL)
	listening(listener.Addr())
	<-ctx.Done()
	log.InfoContext(ctx, "stopping once the attempts in flight have finished")
	return running.Wait()
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close() // What is cut off was not acknowledged.
	}
	return nil
}

// urlOf returns the URL by which this machine reaches a listener.
func urlOf(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d", tcp.Port)
	}
	return "http://" + addr.String()
}
