package httpapi

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/console"
)

const maxFilterBytes = 1 << 10

// params reads a request's path and query, and keeps the first fault that it finds.
type params struct {
	request *http.Request
	query   url.Values
	err     error
}

func readParams(r *http.Request, known ...string) *params {
	query, err := readQuery(r, known...)
	return &params{request: r, query: query, err: err}
}

// unlessRefused calls serve only if every parameter was sound.
func unlessRefused[Answer any](p *params, serve func() (Answer, error)) (any, error) {
	if p.err != nil {
		return nil, p.err
	}
	return serve()
}

func (p *params) refuse(format string, args ...any) {
	p.err = cmp.Or(p.err, badRequest(fmt.Errorf(format, args...)))
}

func (p *params) parseNumber(name, text string, least, most int64) int64 {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < least || number > most {
		p.refuse("%s must be a whole number from %d to %d, not %.100q", name, least, most, text)
	}
	return number
}

// number is nil if the query does not give it.
func (p *params) number(name string, least, most int64) *int64 {
	if !p.query.Has(name) {
		return nil
	}
	return new(p.parseNumber(name, p.query.Get(name), least, most))
}

func (p *params) offset(name string) *int64 { return p.number(name, 0, math.MaxInt64) }

func (p *params) pathNumber(name string, most int64) int64 {
	return p.parseNumber("the "+name, p.request.PathValue(name), 0, most)
}

func (p *params) partition() int32 { return int32(p.pathNumber("partition", math.MaxInt32)) }

func (p *params) limit() int {
	return int(*cmp.Or(p.number("limit", 1, console.MaxLimit), new(int64(console.DefaultLimit))))
}

func (p *params) page() console.Page {
	return console.Page{Skip: int(*cmp.Or(p.number("skip", 0, math.MaxInt32), new(int64))), Limit: p.limit()}
}

func (p *params) filter() string {
	if len(p.query.Get("filter")) > maxFilterBytes {
		p.refuse("filter is longer than the limit of %d bytes", maxFilterBytes)
	}
	return p.query.Get("filter")
}

// timeMillis takes RFC 3339, or Unix milliseconds.
func (p *params) timeMillis(name string) *int64 {
	if !p.query.Has(name) {
		return nil
	}
	text := p.query.Get(name)
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return new(max(at.UnixMilli(), 0))
	}
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil || millis < 0 {
		p.refuse("%s must be Unix milliseconds, or a time such as 2030-01-31T09:00:00Z (write a + as %%2B), not %.100q", name, text)
	}
	return &millis
}

// choices reads a list with commas. It is nil if the query does not give it.
func (p *params) choices(name string, allowed ...string) []string {
	if !p.query.Has(name) {
		return nil
	}
	chosen := strings.Split(p.query.Get(name), ",")
	for _, choice := range chosen {
		if !slices.Contains(allowed, choice) {
			p.refuse("%s takes %s, not %.100q", name, strings.Join(allowed, ", "), choice)
		}
	}
	return chosen
}

func (p *params) flag(name string) bool {
	text := p.query.Get(name)
	if p.query.Has(name) && text != "true" && text != "false" {
		p.refuse("%s must be true or false, not %.100q", name, text)
	}
	return text == "true"
}
