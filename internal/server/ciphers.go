package server

import (
	"crypto/tls"
	"errors"
	"slices"
)

// restrictCiphers leaves a configuration no suite but those listed, by their standard names. An empty list changes nothing.
// Go cannot switch off some suites of TLS 1.3, so that version is served only if all of them are listed.
func restrictCiphers(config *tls.Config, listed []string) error {
	if len(listed) == 0 {
		return nil
	}
	for _, suite := range tls.CipherSuites() {
		isListed := slices.Contains(listed, suite.Name)
		isOf13 := slices.Contains(suite.SupportedVersions, tls.VersionTLS13)
		switch {
		case isOf13 && !isListed:
			config.MaxVersion = tls.VersionTLS12
		case !isOf13 && isListed:
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if len(config.CipherSuites) == 0 {
		config.MinVersion = tls.VersionTLS13
	}
	if config.MinVersion == tls.VersionTLS13 && config.MaxVersion == tls.VersionTLS12 {
		return errors.New("ssl.cipher.suites leaves nothing that Weir can serve; list a TLS_ECDHE_ suite for TLS 1.2, " +
			"or all three of TLS 1.3: TLS_AES_128_GCM_SHA256, TLS_AES_256_GCM_SHA384 and TLS_CHACHA20_POLY1305_SHA256")
	}
	return nil
}
