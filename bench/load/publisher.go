package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"
)

// A publish that is turned away for load is repeated, keys and all.
const (
	retryPause = 50 * time.Millisecond
	maxTries   = int(stall / retryPause)
)

// A publisher sends events over one keep-alive connection.
type publisher struct {
	address    string
	load       Load
	ledger     *Ledger
	generator  *generator
	head, item template

	conn          net.Conn // nil until needed
	wire          *wire
	request, body []byte
}

func (d *Driver) newPublisher(l Load, ledger *Ledger) *publisher {
	path := d.Target.Publish.Path
	if l.Batch > 0 {
		path += "/batch"
	}
	head := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n", d.Target.Publish.Method, path, d.Address)
	for name, value := range d.Headers {
		head += name + ": " + value + "\r\n"
	}
	return &publisher{
		address: d.Address.String(), load: l, ledger: ledger, generator: newGenerator(d.seed),
		head: newTemplate(head + "Content-Length: "), item: newTemplate(d.Target.Publish.Body),
	}
}

// run publishes what next hands out, until that is nothing.
func (p *publisher) run(ctx context.Context, next func() (Number, int)) error {
	defer p.hangUp()
	if err := p.dial(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		first, count := next()
		if count == 0 {
			return nil
		}
		p.compose(first, count)
		if err := p.publish(ctx, count); err != nil {
			return fmt.Errorf("publish: %w", err)
		}
	}
	return ctx.Err()
}

func (p *publisher) compose(first Number, count int) {
	var e *event
	p.body = p.body[:0]
	if p.load.Batch > 0 {
		p.body = append(p.body, `{"events":[`...)
	}
	for i := range count {
		if i > 0 {
			p.body = append(p.body, ',')
		}
		e = p.generator.generate(first+Number(i), p.load.To.Accounts, cmp.Or(p.load.PayloadBytes, PayloadBytes))
		p.body = p.item.append(p.body, e)
	}
	if p.load.Batch > 0 {
		p.body = append(p.body, `]}`...)
	}
	p.request = strconv.AppendInt(p.head.append(p.request[:0], e), int64(len(p.body)), 10)
	p.request = append(append(p.request, "\r\n\r\n"...), p.body...)
}

// publish returns nil once all count events of the request are acknowledged.
func (p *publisher) publish(ctx context.Context, count int) error {
	for range maxTries {
		if err := p.exchange(ctx); err != nil {
			return err
		}
		status, body := string(p.wire.subject), p.wire.body.Bytes()
		ok := len(status) == 3 && status[0] == '2'
		if ok && (p.load.Batch == 0 || bytes.Count(body, []byte(`"status":202`)) == count) {
			return nil
		}
		if status != "503" && status != "429" && !bytes.Contains(body, []byte(`"status":503`)) {
			return fmt.Errorf("answered %s: %.300q", status, body)
		}
		p.ledger.refused.Add(1)
		if err := Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
	return fmt.Errorf("turned away %d times in a row: %.300q", maxTries, p.wire.body.Bytes())
}

func (p *publisher) exchange(ctx context.Context) error {
	if p.conn == nil {
		if err := p.dial(ctx); err != nil {
			return err
		}
	}
	if err := p.conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return err
	}
	if _, err := p.conn.Write(p.request); err != nil {
		return err
	}
	err := p.wire.next()
	if p.wire.closing {
		p.hangUp()
	}
	return err
}

func (p *publisher) dial(ctx context.Context) (err error) {
	p.conn, err = (&net.Dialer{Timeout: callTimeout}).DialContext(ctx, "tcp", p.address)
	p.wire = newWire(p.conn)
	return err
}

func (p *publisher) hangUp() {
	if p.conn != nil {
		_ = p.conn.Close()
		p.conn = nil
	}
}
