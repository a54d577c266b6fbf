package conf

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
)

func (b *block) serverTLS() ServerTLS {
	t := ServerTLS{CA: b.authority(), Required: b.boolean("required")}
	t.Cert, t.Key = b.keyPair()
	if b.has("ca") {
		b.requireTLS(t.Required, "Clients can show a certificate only over TLS.")
		t.Required = true
	}
	return t
}

// clientTLS takes the block's presence as the wish for TLS.
func (b *block) clientTLS() ClientTLS {
	t := ClientTLS{CA: b.authority(), ServerName: b.nonEmpty("server_name")}
	t.Cert, t.Key = b.keyPair()
	t.Required = !b.has("required") || b.boolean("required")
	if b.has("ca") || b.has("cert") {
		b.requireTLS(t.Required, "With ca or cert, the relay never connects without TLS.")
	}
	if b.has("server_name") && !b.has("ca") {
		b.fail("server_name", "Nothing verifies server_name", "Add ca, the certificate of the authority that signed the server's.")
	}
	return t
}

func (b *block) requireTLS(required bool, why string) {
	if b.has("required") && !required {
		b.fail("required", "TLS cannot be optional here", why+" Remove this line.")
	}
}

// pem returns the path in a setting and the file's contents: nil if there are none.
func (b *block) pem(name string) (string, []byte) {
	if !b.has(name) {
		return "", nil
	}
	// The path shows in messages, so it must not be the key itself.
	if value, _ := b.body.Attributes[name].Expr.Value(b.eval); value.IsKnown() {
		if text, _ := scalarText(value); strings.Contains(text, "-----BEGIN") {
			b.fail(name, "Invalid "+name, "Give the path of the file, not its contents.")
			return "", nil
		}
	}
	path := b.path(name)
	if path == "" {
		return "", nil
	}
	contents, err := b.readFile(path)
	if err != nil {
		b.fail(name, "Invalid "+name, sentence(err))
		return path, nil
	}
	return path, contents
}

func (b *block) authority() string {
	path, contents := b.pem("ca")
	if contents != nil && !x509.NewCertPool().AppendCertsFromPEM(contents) {
		b.fail("ca", "Invalid ca", path+" holds no certificate in PEM form.")
	}
	return path
}

func (b *block) keyPair() (certPath, keyPath string) {
	certPath, cert := b.pem("cert")
	keyPath, key := b.pem("key")
	if b.has("cert") != b.has("key") {
		b.report(b.header, "Half a key pair", "Give both cert and key, or neither.")
	}
	if cert != nil && key != nil {
		if _, err := tls.X509KeyPair(cert, key); err != nil {
			b.fail("cert", "Invalid key pair", fmt.Sprintf("cert and key must be PEM files that belong together, with no passphrase: %v.", err))
		}
	}
	return certPath, keyPath
}
