package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/barid/barid/store"
)

const (
	redisTimeout = 2 * time.Second
	checkKey     = "barid:check"
)

// go-redis logs every failed dial through one global logger. Check reports an outage once instead.
var silenceRedis = sync.OnceFunc(logging.Disable)

// Redis carries tasks through Asynq, and hints by publish and subscribe.
type Redis struct {
	connect func() *redis.Client
	client  *redis.Client
	tasks   *asynq.Client
	channel string
	log     *slog.Logger
}

// NewRedis prepares to use the server or Sentinel group at url, which need not be up yet.
func NewRedis(url string, log *slog.Logger) (*Redis, error) {
	silenceRedis()
	connect, err := connector(url)
	if err != nil {
		return nil, fmt.Errorf("redis_url: %w", err)
	}
	client := connect()
	return &Redis{
		connect: connect, client: client, tasks: asynq.NewClientFromRedisClient(client), log: log,
		// Channels, unlike keys, are shared by all of a server's databases.
		channel: "barid:hints:" + strconv.Itoa(client.Options().DB),
	}, nil
}

func connector(url string) (func() *redis.Client, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme, sentinel := strings.CutSuffix(scheme, "-sentinel"); sentinel {
		options, err := redis.ParseFailoverURL(scheme + "://" + rest)
		return func() *redis.Client {
			own := *options
			own.ContextTimeoutEnabled, own.DialTimeout, own.ReadTimeout = true, redisTimeout, redisTimeout
			return redis.NewFailoverClient(&own)
		}, err
	}
	options, err := redis.ParseURL(url)
	return func() *redis.Client {
		own := *options
		own.ContextTimeoutEnabled, own.DialTimeout, own.ReadTimeout = true, redisTimeout, redisTimeout
		return redis.NewClient(&own)
	}, err
}

// Hint implements Queue.
func (q *Redis) Hint(ctx context.Context, hint store.Hint) error {
	return q.client.Publish(ctx, q.channel, encodeHint(hint)).Err()
}

// Listen implements Queue. go-redis subscribes again after an outage.
func (q *Redis) Listen(ctx context.Context, hear func(store.Hint)) {
	subscription := q.client.Subscribe(ctx, q.channel)
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	for message := range subscription.Channel() {
		if hint, err := decodeHint([]byte(message.Payload)); err != nil {
			q.log.WarnContext(ctx, "hint dropped", "err", err)
		} else {
			hear(hint)
		}
	}
}

// Check implements Queue. It writes, since a server that is full or has become
// a replica still answers a ping.
func (q *Redis) Check(ctx context.Context) error {
	return q.client.Set(ctx, checkKey, "", time.Minute).Err()
}

// Close implements Queue.
func (q *Redis) Close() error {
	if err := q.client.Close(); !errors.Is(err, redis.ErrClosed) {
		return err
	}
	return nil
}
