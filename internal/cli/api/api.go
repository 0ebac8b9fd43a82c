// Package api calls a broker's HTTP API, for the commands that Kafka's protocol cannot serve.
package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/httpapi"
)

const (
	defaultURL     = "http://127.0.0.1:9192"
	timeout        = 2 * time.Minute
	maxAnswerBytes = 256 << 20
)

// AddURLFlag gives cmd and its subcommands the flags by which they reach the broker.
func AddURLFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().String("url", "", "the broker's HTTP address, as a `URL` (default $WEIR_URL, or "+defaultURL+")")
	cmd.PersistentFlags().String("command-config", "", "`FILE` of a Kafka client's properties, for its TLS and SASL credentials")
}

// RefuseEmpty catches --group "$UNSET", which would otherwise quietly mean every group.
func RefuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range command.Given(cmd, names...) {
		if cmd.Flag(name).Value.String() == "" {
			return command.Usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// Request is one call. A nil Body sends none.
type Request struct {
	Method, Path string
	Query        url.Values
	Body         any
}

// Call sends a request to the broker that cmd names, and returns its answer.
func Call[Answer any](cmd *cobra.Command, request Request) (answer Answer, err error) {
	base, err := baseURL(cmd)
	if err != nil {
		return answer, err
	}
	var body bytes.Buffer
	if request.Body != nil {
		if err := json.NewEncoder(&body).Encode(request.Body); err != nil {
			return answer, err
		}
	}
	target := base.JoinPath(request.Path)
	target.RawQuery = request.Query.Encode()
	sent, err := http.NewRequestWithContext(cmd.Context(), request.Method, target.String(), &body)
	if err != nil {
		return answer, err
	}
	sent.Header.Set("Content-Type", "application/json")
	properties, err := props.Load(cmd.Flag("command-config").Value.String(), nil)
	if err != nil {
		return answer, err
	}
	transport, err := client.SecureHTTP(properties, sent)
	if err != nil {
		return answer, err
	}
	// A redirect would turn a POST into a GET, whose success would pass for the POST's.
	sender := http.Client{Transport: transport, Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := sender.Do(sent)
	if advice := client.TLSAdvice(err); advice != "" {
		return answer, fmt.Errorf("cannot agree on TLS with %s: %w; %s", base.Redacted(), errors.Unwrap(err), advice)
	} else if err != nil {
		return answer, fmt.Errorf("cannot reach Weir at %s: %w; check that it runs, and give the address of its --http as --url", base.Redacted(), errors.Unwrap(err))
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	var refusal httpapi.Refusal
	if response.StatusCode == http.StatusOK && decoder.Decode(&answer) == nil {
		return answer, nil
	} else if decoder.Decode(&refusal) == nil && refusal.Error != "" {
		return answer, errors.New(refusal.Error)
	}
	return answer, fmt.Errorf("%s answered %q, but not as Weir does; check --url, which begins with https:// if the broker serves TLS", base.Redacted(), response.Status)
}

// baseURL also takes the bare HOST:PORT that the ready line gives.
func baseURL(cmd *cobra.Command) (*url.URL, error) {
	if err := RefuseEmpty(cmd, "url"); err != nil {
		return nil, err
	}
	given := cmp.Or(cmd.Flag("url").Value.String(), os.Getenv("WEIR_URL"), defaultURL)
	text := given
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	base, err := url.Parse(text)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, command.Usagef("%q is not a URL such as %s", given, defaultURL)
	}
	return base, nil
}
