package outbound

import (
	"container/list"
	"sync"
	"time"
)

const (
	// maxIdle is shorter than firewalls take to forget a connection, after
	// which a request on it would vanish and time out.
	maxIdle = 30 * time.Second
	// maxAge makes even a busy endpoint follow a change in DNS.
	maxAge = 5 * time.Minute
)

// pool keeps idle connections, and counts every socket so that the idle ones
// give way when the total would pass its limit.
type pool struct {
	limit int

	mu       sync.Mutex
	open     int                   // sockets idle, in use or reserved
	byAge    list.List             // every idle *conn, the longest idle first
	byPlace  map[origin]*list.List // the same, for each origin
	sweeper  *time.Timer
	sweeping bool // the sweeper is set
	closed   bool
}

func newPool(limit int) *pool {
	return &pool{limit: limit, byPlace: map[origin]*list.List{}}
}

// take returns a live connection to o, or nil. It prefers the one used last,
// so that those left over from a burst can expire.
func (p *pool) take(o origin) *conn {
	for {
		p.mu.Lock()
		idle := p.byPlace[o]
		if idle == nil {
			p.mu.Unlock()
			return nil
		}
		c := p.unlink(idle.Back())
		p.mu.Unlock()
		if c.quiet() {
			return c
		}
		p.discard(c)
	}
}

// put keeps c for another request.
func (p *pool) put(c *conn) {
	now := time.Now()
	p.mu.Lock()
	if p.closed || now.Sub(c.dialled) > maxAge {
		p.mu.Unlock()
		p.discard(c)
		return
	}
	defer p.mu.Unlock()
	idle := p.byPlace[c.origin]
	if idle == nil {
		idle = list.New()
		p.byPlace[c.origin] = idle
	}
	c.idleSince, c.byAge, c.byPlace = now, p.byAge.PushBack(c), idle.PushBack(c)
	if !p.sweeping {
		p.sweeping, p.sweeper = true, time.AfterFunc(maxIdle, p.sweep)
	}
}

// discard closes a connection that is not idle.
func (p *pool) discard(c *conn) {
	c.abort()
	p.release(1)
}

// reserve makes room for n new sockets.
func (p *pool) reserve(n int) {
	p.mu.Lock()
	p.open += n
	p.mu.Unlock()
	p.evictWhile(func(*conn) bool { return p.open > p.limit })
}

func (p *pool) release(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open -= n
}

// sweep closes what has been idle too long. An empty pool has no timer running.
func (p *pool) sweep() {
	p.evictWhile(func(c *conn) bool { return time.Since(c.idleSince) >= maxIdle })
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sweeping = p.byAge.Len() > 0 && !p.closed; p.sweeping {
		p.sweeper.Reset(time.Second)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	if p.closed = true; p.sweeping {
		p.sweeper.Stop()
	}
	p.mu.Unlock()
	p.evictWhile(func(*conn) bool { return true })
}

// evictWhile closes the longest idle connection for as long as should, which
// runs under the lock, says so.
func (p *pool) evictWhile(should func(*conn) bool) {
	for {
		p.mu.Lock()
		oldest := p.byAge.Front()
		if oldest == nil || !should(oldest.Value.(*conn)) {
			p.mu.Unlock()
			return
		}
		c := p.unlink(oldest)
		p.open--
		p.mu.Unlock()
		c.abort()
	}
}

// unlink takes a connection out of both lists. The caller holds the lock.
func (p *pool) unlink(e *list.Element) *conn {
	c := e.Value.(*conn)
	p.byAge.Remove(c.byAge)
	idle := p.byPlace[c.origin]
	if idle.Remove(c.byPlace); idle.Len() == 0 {
		delete(p.byPlace, c.origin)
	}
	return c
}
