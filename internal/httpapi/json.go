package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxBodyBytes = 64 << 10
	bodyTimeout  = 30 * time.Second
)

// Refusal is the body of every answer from the API that is not a success.
type Refusal struct {
	Error string `json:"error"`
}

// statusError is a failure with the status that it is answered with.
type statusError struct {
	status int
	error
}

func badRequest(err error) error { return statusError{http.StatusBadRequest, err} }

// endpoint returns the body of its answer.
type endpoint func(*http.Request) (any, error)

// resource is the endpoints of one path, by method.
type resource map[string]endpoint

func (methods resource) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve := methods[r.Method]
	if serve == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		w.Header().Set("Allow", allowed)
		refuse(w, http.StatusMethodNotAllowed, fmt.Errorf("%.300s takes only %s", r.URL.Path, allowed))
		return
	}
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // a writer without deadlines has no socket to hold
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	}
	body, err := serve(r)
	if err != nil {
		refuse(w, failureStatus(err), err)
	} else {
		answer(w, http.StatusOK, body)
	}
}

func failureStatus(err error) int {
	if failure, ok := errors.AsType[statusError](err); ok {
		return failure.status
	}
	return http.StatusConflict // the request is sound, and the broker's state is against it
}

func refuse(w http.ResponseWriter, status int, err error) { answer(w, status, Refusal{err.Error()}) }

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
}

// readBody refuses unknown fields, as a misspelt filter would widen a fault to everybody.
func readBody(r *http.Request, into any) error {
	if _, err := readQuery(r); err != nil {
		return err
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		_, err = decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = errors.New("more follows the first value")
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return statusError{http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than the limit of %d KiB", maxBodyBytes>>10)}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return badRequest(fmt.Errorf("the field %q takes a value of type %s, not this %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value))
	}
	return badRequest(fmt.Errorf("the body must be one JSON object with known fields: %w", err))
}

// readQuery refuses all but one use of each known parameter.
func readQuery(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, badRequest(fmt.Errorf("the query cannot be read: %w", err))
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, badRequest(fmt.Errorf("%q is not a parameter of %s, which takes %v", name, r.URL.Path, known))
		} else if len(query[name]) > 1 {
			return nil, badRequest(fmt.Errorf("the parameter %q is given more than once", name))
		}
	}
	return query, nil
}
