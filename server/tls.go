package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"

	"binlog-relay/conf"
)

// security is one state of the TLS settings. A login keeps the one that it began with.
type security struct {
	config   *tls.Config
	leaf     []byte // the certificate that clients see, in DER
	required bool
}

// PrepareTLS loads new TLS settings and changes nothing. Calling commit applies
// them to later logins.
func (s *Server) PrepareTLS(settings conf.ServerTLS) (commit func(), err error) {
	certificate := s.generated
	if settings.Cert != "" || settings.Key != "" {
		if certificate, err = tls.LoadX509KeyPair(settings.Cert, settings.Key); err != nil {
			return nil, fmt.Errorf("load the certificate %s and its key %s: %w", settings.Cert, settings.Key, err)
		}
	}
	next := &security{
		config: &tls.Config{
			Certificates:                []tls.Certificate{certificate},
			MinVersion:                  tls.VersionTLS12,
			SessionTicketsDisabled:      true,
			DynamicRecordSizingDisabled: true,
		},
		leaf:     certificate.Certificate[0],
		required: settings.Required || settings.CA != "",
	}
	if settings.CA != "" {
		if next.config.ClientCAs, err = loadAuthorities(settings.CA); err != nil {
			return nil, err
		}
		next.config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if !next.required {
		admitOldClients(next.config)
	}
	return func() { s.security.Store(next) }, nil
}

func loadAuthorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("load the CA: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("load the CA: %s holds no certificate in PEM form", path)
	}
	return pool, nil
}

// admitOldClients serves those that know nothing newer than TLS 1.1, as MySQL
// 5.7 built with yaSSL. Its tools try TLS unasked and give up if that fails. Where
// plain connections are allowed, old TLS is no worse than they are.
func admitOldClients(config *tls.Config) {
	old := config.Clone()
	old.MinVersion = tls.VersionTLS10
	old.CipherSuites = []uint16{
		tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	modern := config.Clone()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.ContainsFunc(hello.SupportedVersions, func(v uint16) bool { return v >= tls.VersionTLS12 }) {
			return modern, nil
		}
		return old, nil
	}
}
