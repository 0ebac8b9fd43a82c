package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Source is a key store and a trust store that follow their files. It reads them for each
// handshake, which costs little beside that, and needs no watcher that could miss a moved link.
// Files that cannot be used, as in the middle of their replacement, leave the last good ones in force.
type Source struct {
	logger *slog.Logger

	mu    sync.Mutex
	keys  followed[[]tls.Certificate]
	trust followed[*x509.CertPool] // its value is nil, for the system's authorities, if no store is given
}

type followed[T any] struct {
	what, advice string
	store        Store
	parse        func(content) (T, error)

	seen  content
	value T
	err   error // of seen
}

// refresh tells whether anything is new: the value, or else the error.
func (f *followed[T]) refresh() (changed bool) {
	if !f.store.Given() {
		return false
	}
	read, err := f.store.read()
	if read == f.seen && (err == nil || f.err != nil) {
		return false
	}
	var value T
	if err == nil {
		value, err = f.parse(read)
	}
	f.seen, f.err = read, nil
	if err != nil {
		f.err = fmt.Errorf("the %s %s cannot be used: %w; check %s", f.what, cmp.Or(f.store.File, "in the settings"), err, f.advice)
	} else {
		f.value = value
	}
	return true
}

// NewSource reads both stores, and fails if either cannot be used.
func NewSource(keys, trust Store, logger *slog.Logger) (*Source, error) {
	s := &Source{
		logger: logger,
		keys: followed[[]tls.Certificate]{
			what: "key store", advice: "it and its passwords, and give a key in a file of its own as weir.ssl.key.location",
			store: keys, parse: content.keyPairs,
		},
		trust: followed[*x509.CertPool]{what: "trust store", advice: "it and ssl.truststore.password", store: trust, parse: content.pool},
	}
	s.keys.refresh()
	s.trust.refresh()
	if err := cmp.Or(s.keys.err, s.trust.err); err != nil {
		return nil, err
	}
	s.warnOfDates()
	return s, nil
}

func (s *Source) current() ([]tls.Certificate, *x509.CertPool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys.refresh() {
		s.report(s.keys.store, s.keys.err)
		s.warnOfDates()
	}
	if s.trust.refresh() {
		s.report(s.trust.store, s.trust.err)
	}
	return s.keys.value, s.trust.value
}

func (s *Source) report(store Store, err error) {
	if err != nil {
		s.logger.Warn("keeping the certificates that were read before", "error", err)
	} else {
		s.logger.Info("read new certificates", "file", store.File)
	}
}

func (s *Source) warnOfDates() {
	for _, pair := range s.keys.value {
		if leaf, now := pair.Leaf, time.Now(); now.After(leaf.NotAfter) || now.Before(leaf.NotBefore) {
			s.logger.Warn("clients will refuse this certificate, as it is not valid now", "file", s.keys.store.File, "from", leaf.NotBefore, "until", leaf.NotAfter)
		}
	}
}

// Server returns a configuration that is base with the present certificates, at every handshake.
// Of several, a client is shown the first that suits it.
func (s *Source) Server(base *tls.Config) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		pairs, authorities := s.current()
		config := base.Clone()
		config.Certificates, config.ClientCAs = pairs, authorities
		config.SessionTicketsDisabled = true // a resumed session would outlive a change of certificates
		return config, nil
	}}
}

// Client returns the present configuration for a connection to a host. Ask again for each connection.
func (s *Source) Client(hostName string) *tls.Config {
	pairs, authorities := s.current()
	return &tls.Config{
		ServerName: hostName, RootCAs: authorities, MinVersion: tls.VersionTLS12,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pairs[0], nil },
	}
}
