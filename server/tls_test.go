package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"binlog-relay/conf"
)

type authority struct {
	t           *testing.T
	path        string
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t}
	a.path, _ = a.issue("authority")
	return a
}

// issue writes a certificate and its key. The first is the authority's own.
func (a *authority) issue(name string) (certPath, keyPath string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(a.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		BasicConstraintsValid: true, IsCA: a.key == nil,
	}
	if a.key == nil {
		a.certificate, a.key = template, key
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	require.NoError(a.t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	write := func(kind string, data []byte) string {
		path := filepath.Join(a.t.TempDir(), name+".pem")
		require.NoError(a.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	return write("CERTIFICATE", certificate), write("PRIVATE KEY", encoded)
}

func (r *relay) useTLS(settings conf.ServerTLS) {
	commit, err := r.PrepareTLS(settings)
	require.NoError(r.t, err)
	commit()
}

func (r *relay) tryTLS(config *tls.Config) error {
	c, err := client.Connect(r.addr, user, password, "", func(c *client.Conn) error {
		c.SetTLSConfig(config)
		return nil
	})
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	return c.Ping()
}

func trusting(t *testing.T, path string) *tls.Config {
	roots, err := loadAuthorities(path)
	require.NoError(t, err)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

func TestGeneratedCertificateIsPrivateAndKept(t *testing.T) {
	r := start(t, mysqlVersion)
	require.NoError(t, r.tryTLS(trusting(t, filepath.Join(keyDir, certificateFile))))
	info, err := os.Stat(filepath.Join(keyDir, keyFile))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Equal(t, r.generated.Certificate, start(t, mysqlVersion).generated.Certificate)
}

func TestDamagedCertificateIsNamed(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, certificateFile), []byte("junk"), 0o600))
	_, err := New(Options{KeyDir: dir})
	assert.ErrorContains(t, err, "delete "+filepath.Join(dir, certificateFile))
}

func TestRequiredTLS(t *testing.T) {
	r := start(t, mysqlVersion)
	old := &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}
	require.NoError(t, r.tryTLS(old))

	r.useTLS(conf.ServerTLS{Required: true})
	requireCode(t, erSecureTransportRequired, r.tryTLS(nil))
	require.ErrorContains(t, r.tryTLS(old), "protocol version")
	require.NoError(t, r.tryTLS(&tls.Config{InsecureSkipVerify: true}))
}

func TestClientCertificates(t *testing.T) {
	r, ca := start(t, mysqlVersion), newAuthority(t)
	cert, key := ca.issue("relay")
	r.useTLS(conf.ServerTLS{Cert: cert, Key: key, CA: ca.path})
	signedBy := func(a *authority) *tls.Config {
		pair, err := tls.LoadX509KeyPair(a.issue("client"))
		require.NoError(t, err)
		config := trusting(t, ca.path)
		config.Certificates = []tls.Certificate{pair}
		return config
	}
	requireCode(t, erSecureTransportRequired, r.tryTLS(nil))
	require.Error(t, r.tryTLS(trusting(t, ca.path)))
	require.Error(t, r.tryTLS(signedBy(newAuthority(t))))
	require.NoError(t, r.tryTLS(signedBy(ca)))
}

func TestPrepareTLSChangesNothingUntilCommit(t *testing.T) {
	r, ca := start(t, mysqlVersion), newAuthority(t)
	cert, key := ca.issue("relay")
	for _, bad := range []conf.ServerTLS{{Cert: cert, Key: cert}, {CA: key}, {CA: key + ".missing"}} {
		_, err := r.PrepareTLS(bad)
		require.Error(t, err)
	}
	commit, err := r.PrepareTLS(conf.ServerTLS{Cert: cert, Key: key, Required: true})
	require.NoError(t, err)
	earlier := r.connect()
	commit()
	require.NoError(t, r.tryTLS(trusting(t, ca.path)))
	require.NoError(t, earlier.Ping())
}
