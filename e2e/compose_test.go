package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"binlog-relay/internal/lab"
	"binlog-relay/internal/lab/rig"
)

// The tests have no Docker engine, so this runs the example's SQL and grants on local servers.
func TestComposeExampleReplicates(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		host, port, _ := strings.Cut(r.Addr, ":")
		local := strings.NewReplacer("HOST = 'relay'", "HOST = '"+host+"'", "3307", port, "'example'", "'"+lab.Password+"'")
		setUp := func(server *lab.Server, name string) {
			for _, file := range []string{"account.sql", name + ".sql"} {
				sql, err := os.ReadFile(filepath.Join("..", "packaging", "compose", file))
				require.NoError(t, err)
				server.Connect().Exec(local.Replace(string(sql)))
			}
		}
		setUp(r.Source, "source")
		r.SourceUser = "relay"
		for _, name := range []string{"reporting", "archive"} {
			replica := r.Replica("", "")
			replica.Name, replica.BlockUser = name, "relay"
			setUp(replica.Server, name)
		}
		r.StartRelay()
		r.Source.Exec("INSERT INTO accounts VALUES (1,'Ana','ana@example.com',100)")

		for _, replica := range r.Replicas {
			replica.Replication("START REPLICA")
			replica.SameRows("SELECT id, name, balance FROM accounts", "")
			r.Run("verify", replica.Name)
			r.Run("alter", replica.Name, "ALTER TABLE shop.accounts MODIFY name VARCHAR(40)")
		}
	}, lab.MariaDB)
}
