package conf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// A schema lists what one kind of block may hold.
type schema struct {
	place    string // where its contents go, for messages
	settings []string
	blocks   []string
	required []string
}

var (
	rootSchema = &schema{
		place:    "at the top level",
		settings: []string{"listen", "data_dir", "server_id", "log_format", "log_level"},
		blocks:   []string{"source", "admin", "retention", "tls", "downstream"},
		required: []string{"data_dir", "source"},
	}
	sourceSchema = &schema{
		place:    "in the source block",
		settings: []string{"address", "user", "password", "start", "semi_sync"},
		blocks:   []string{"tls"},
		required: []string{"address", "user"},
	}
	adminSchema     = &schema{place: "in the admin block", settings: []string{"listen"}}
	retentionSchema = &schema{place: "in the retention block", settings: []string{"max_age", "max_size"}}
	serverTLSSchema = &schema{
		place:    "in the top-level tls block",
		settings: []string{"cert", "key", "ca", "required"},
	}
	clientTLSSchema = &schema{
		place:    "in the tls block of a source or replica",
		settings: []string{"cert", "key", "ca", "required", "server_name"},
	}
	downstreamSchema = &schema{
		place:    "in a downstream block",
		settings: []string{"password", "on_alter", "extra_columns"},
		blocks:   []string{"replica", "table"},
		required: []string{"password"},
	}
	replicaSchema = &schema{
		place:    "in a replica block",
		settings: []string{"address", "user", "password"},
		blocks:   []string{"tls"},
		required: []string{"address", "user"},
	}
	tableSchema = &schema{
		place:    "in a table block",
		settings: []string{"rename", "drop", "set", "skip", "columns", "column_count", "on_alter", "extra_columns"},
	}
	schemas = []*schema{
		rootSchema, sourceSchema, adminSchema, retentionSchema, serverTLSSchema,
		clientTLSSchema, downstreamSchema, replicaSchema, tableSchema,
	}
)

// synonyms maps what other tools call a setting, in the form that squash gives, to our name.
var synonyms = map[string]string{
	"host": "address", "hostname": "address", "port": "address", "addr": "address",
	"username": "user", "pass": "password", "pwd": "password",
	"master": "source", "upstream": "source", "slave": "replica",
	"bind": "listen", "bindaddress": "listen", "mask": "set", "ignore": "skip",
	"ssl": "tls", "sslca": "ca", "sslcert": "cert", "sslkey": "key",
	"cafile": "ca", "certfile": "cert", "certificate": "cert", "keyfile": "key",
}

func (s *schema) names() []string { return slices.Concat(s.settings, s.blocks) }

// advise says what to do about a name that the schema lacks. It also returns the
// name that was probably meant, if there is one.
func (s *schema) advise(name string) (advice, meant string) {
	var places []string
	for _, other := range schemas {
		if slices.Contains(other.names(), name) {
			places = append(places, other.place)
		}
	}
	if len(places) > 0 {
		return "It belongs " + strings.Join(places, ", or ") + ".", ""
	}
	meant = synonyms[squash(name)]
	if !slices.Contains(s.names(), meant) {
		meant = nearest(name, s.names())
	}
	if meant != "" {
		return fmt.Sprintf("Did you mean %q?", meant), meant
	}
	return "These can go here: " + strings.Join(s.names(), ", ") + ".", ""
}

// nearest returns the choice that word is probably a misspelling of, or "".
func nearest(word string, choices []string) string {
	best, least := "", min(3, 1+len(word)/2)
	for _, choice := range choices {
		if distance := levenshtein.Distance(squash(word), squash(choice), nil); distance < least {
			best, least = choice, distance
		}
	}
	return best
}

func squash(name string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))
}
