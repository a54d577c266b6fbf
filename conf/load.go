package conf

import (
	"math"
	"path/filepath"
)

const (
	loopback    = "127.0.0.1"
	serverPort  = "3306"
	relayPort   = "3307"
	adminPort   = "9307"
	maxFileSize = 16 << 20
)

// Load reads and validates a config file. The error lists every mistake with its
// file and line, and never shows a password.
func Load(path string) (*Config, error) {
	d, err := open(path)
	if err != nil {
		return nil, err
	}
	config := d.config()
	if err := d.err(); err != nil {
		return nil, err
	}
	return config, nil
}

// DataDir reads only data_dir, so that a command which talks to the running
// relay needs none of the secrets that the file takes from env() and file().
// If a syntax error comes after data_dir, it returns the folder with the error.
func DataDir(path string) (string, error) {
	d, err := open(path)
	if err != nil {
		return d.dataDirBeforeMistake(), err
	}
	root := d.root()
	if !root.has("data_dir") {
		root.expect(rootSchema) // to point at a misspelling
	}
	dir := root.path("data_dir")
	return dir, d.err()
}

func (d *decoder) dataDirBeforeMistake() string {
	if d == nil {
		return ""
	}
	setting := d.file.Attributes["data_dir"]
	if setting == nil || setting.SrcRange.End.Line >= d.mistakes[0].Subject.Start.Line {
		return ""
	}
	return d.root().path("data_dir")
}

func open(path string) (*decoder, error) {
	text, err := readConfig(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return parse(text, path, absolute)
}

func (d *decoder) config() *Config {
	root := d.root()
	root.expect(rootSchema)
	c := &Config{
		Path:      d.filePath,
		Listen:    root.listenAddress(relayPort),
		DataDir:   root.path("data_dir"),
		ServerID:  uint32(root.integer("server_id", math.MaxUint32)),
		LogFormat: root.keyword("log_format", "text", "json"),
		LogLevel:  root.keyword("log_level", "info", "trace", "debug", "warn", "error"),
	}
	if b := root.block("source", sourceSchema); b != nil {
		c.Source = Source{
			Account:  b.account(),
			StartNow: b.keyword("start", "oldest", "now") == "now",
			SemiSync: b.boolean("semi_sync"),
		}
		if c.Listen != "" && c.Source.Address == c.Listen {
			b.fail("address", "The source is the relay itself", "This address is the same as listen. Give the database server's.")
		}
	}
	if b := root.block("admin", adminSchema); b != nil {
		c.AdminListen = b.listenAddress(adminPort)
		if samePort(c.AdminListen, c.Listen) {
			b.fail("listen", "One port used twice", "The admin port must differ from the one that replicas connect to.")
		}
	}
	if b := root.block("retention", retentionSchema); b != nil {
		c.Retention = Retention{parsed(b, "max_age", parseDuration), parsed(b, "max_size", parseSize)}
	}
	if b := root.block("tls", serverTLSSchema); b != nil {
		c.TLS = b.serverTLS()
	}
	for _, b := range root.labelled("downstream", downstreamSchema) {
		c.Downstreams = append(c.Downstreams, b.downstream())
	}
	return c
}

func (b *block) account() Account {
	a := Account{Address: parsed(b, "address", parseServerAddress), User: b.nonEmpty("user")}
	a.Password, _ = b.password()
	if t := b.block("tls", clientTLSSchema); t != nil {
		a.TLS = t.clientTLS()
	}
	return a
}

func (b *block) listenAddress(port string) string {
	if !b.has("listen") {
		return loopback + ":" + port
	}
	return parsed(b, "listen", func(text string) (string, error) { return parseListenAddress(text, port) })
}
